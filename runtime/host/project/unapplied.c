#include "runtime/host/project/unapplied.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/host/project/changes.h"
#include "runtime/host/project/commits.h"
#include "runtime/host/project/history.h"
#include "runtime/host/project/host.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/walk.h"
#include "runtime/lib/files/worktree.h"
#include "runtime/lib/isolate/mount.h"

/* Makes the file, link or empty folder at `path` in the workspace appear under `list` as well. */
static int take(int from, const char *name, const struct salvage *salvage, const char *list,
		const char *path)
{
	auto_free char *place = xformat("/%s/%s", list, path);
	auto_fd int to = mount_make_parents(salvage->folder, place);
	struct stat status;

	if (to < 0 || fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	if (S_ISDIR(status.st_mode))
		return mkdirat(to, name, 0755);
	if (linkat(from, name, to, name, 0) < 0 ||
	    fstatat(to, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (geteuid() == 0 && fchownat(to, name, 0, getegid(), AT_SYMLINK_NOFOLLOW) < 0))
		return -1;
	return S_ISREG(status.st_mode) ? fchmodat(to, name, (status.st_mode & 0755) | S_IRUSR, 0) :
					 0;
}

/* Whether `root` has at `path` what the workspace has, be that nothing. */
static bool has_the_same(int root, int workspace, const char *path)
{
	auto_fd int theirs = unless_starved(open_beneath(root, path, O_PATH | O_NOFOLLOW)),
		    ours = unless_starved(open_beneath(workspace, path, O_PATH | O_NOFOLLOW));
	char their_target[PATH_MAX] = "", our_target[PATH_MAX] = "";
	struct stat their = { 0 }, our = { 0 };

	fstat(theirs, &their);
	fstat(ours, &our);
	if (root < 0 || !modes_agree(our.st_mode, their.st_mode))
		return false;
	if (S_ISLNK(our.st_mode))
		return readlinkat(theirs, "", their_target, PATH_MAX - 1) > 0 &&
		       readlinkat(ours, "", our_target, PATH_MAX - 1) > 0 &&
		       strcmp(their_target, our_target) == 0;
	if (!S_ISREG(our.st_mode))
		return true;

	auto_fd int their_file = unless_starved(open_beneath(root, path, OPEN_UNTRUSTED)),
		    our_file = unless_starved(open_beneath(workspace, path, OPEN_UNTRUSTED));
	return our.st_size == their.st_size &&
	       extent_equal((struct extent){ their_file, 0, (uint64_t)our.st_size },
			    (struct extent){ our_file, 0, (uint64_t)our.st_size });
}

static int save_change(const struct project *project, const struct change *change,
		       struct salvage *salvage, struct buffer *deleted)
{
	auto_free char *folder = path_parent(change->path), *name = path_leaf(change->path);

	if (change->before.mode &&
	    (!change->after.mode || S_ISDIR(change->before.mode) != S_ISDIR(change->after.mode))) {
		text_escape(deleted, span_of(change->path));
		buffer_add_byte(deleted, '\n');
		salvage->deleted++;
	}
	if (!change->after.mode)
		return 0;

	auto_fd int parent = open_beneath(project->workspace, folder, O_PATH | O_DIRECTORY);
	++*(change->hazard ? &salvage->held : &salvage->files);
	return parent < 0 ?
		       -1 :
		       take(parent, name, salvage, change->hazard ? "held" : "files", change->path);
}

struct obstacles {
	const struct project *project;
	struct buffer *paths;
};

/* cp cannot put a folder in the place of a file, nor the reverse. */
static int find_obstacle(struct walk *walk, int parent, const char *name, const struct stat *status)
{
	const struct obstacles *found = walk->context;
	auto_fd int theirs =
		open_beneath(found->project->host, walk_path(walk), O_PATH | O_NOFOLLOW);
	struct stat their;

	if (theirs < 0 || fstat(theirs, &their) < 0)
		return is_shortage(errno) ? walk_cannot(walk, "look at the host's") : 0;
	if (S_ISDIR(their.st_mode) == S_ISDIR(status->st_mode))
		return S_ISDIR(their.st_mode) ? walk_enter(walk, parent, name) : 0;
	buffer_printf(found->paths, "%s/%s%c", found->project->path, walk_path(walk), '\0');
	return 0;
}

/* Makes a file and the folders above it, unless there is nothing to put into it. */
static int put_text(const struct salvage *salvage, const char *place, struct span text,
		    struct error *err)
{
	auto_fd int parent = mount_make_parents(salvage->folder, place);

	if (parent < 0 ||
	    (text.length > 0 && file_create(salvage->folder, place + 1, 0644, text) < 0))
		return fail(err, errno, "cannot write '%s'", place + 1);
	return 0;
}

static int save_changes(struct project *project, int successor, struct salvage *salvage,
			struct error *err)
{
	auto_changes struct changes changes = { 0 };
	auto_buffer struct buffer deleted = { 0 }, in_the_way = { 0 };
	auto_walk struct walk walk = { find_obstacle, &(struct obstacles){ project, &in_the_way },
				       err, .types_suffice = true };

	if (changes_find(project, &(struct choosing){ &(struct strings){ 0 } }, &changes, err) < 0)
		return -1;
	for (const struct change *change = changes.items; change < changes.items + changes.count;
	     change++)
		if (change->is_listed && !change->is_implied &&
		    !has_the_same(project->host, project->workspace, change->path) &&
		    !has_the_same(successor, project->workspace, change->path) &&
		    save_change(project, change, salvage, &deleted) < 0)
			return fail(err, errno, "cannot save '%s'", change->path);
	if (walk_enter(&walk, salvage->folder, "files") < 0 ||
	    put_text(salvage, "/deleted", buffer_span(&deleted), err) < 0)
		return -1;
	salvage->has_obstacles = buffer_length(&in_the_way) > 0;
	return put_text(salvage, "/in-the-way", buffer_span(&in_the_way), err);
}

struct repository {
	const struct salvage *salvage;
	const char *hosts; /* the folder of the host's repository, or NULL */
};

/*
 * Nothing that is taken can make git run a program or look elsewhere, as objects/info could. A file
 * of objects is named for its contents, so it is left out if the host has one of that name.
 */
static int take_git_data(struct walk *walk, int parent, const char *name, const struct stat *status)
{
	static const char *const data[] = { "HEAD", "objects", "reftable", "shallow" };
	const struct repository *repository = walk->context;
	const char *path = walk_path(walk);
	bool is_data = false;

	for (size_t i = 0; i < COUNT(data); i++)
		is_data |= path_is_in(path, data[i]) && !path_is_in(path, "objects/info");
	if (is_data && S_ISDIR(status->st_mode))
		return walk_enter(walk, parent, name);
	if (path_is_in(path, "objects/pack")) /* the rest describes packs that may be left out */
		is_data = span_ends(span_of(name), ".pack") || span_ends(span_of(name), ".idx");

	auto_free char *theirs = repository->hosts && path_is_in(path, "objects") ?
					 path_clean(repository->hosts, path) :
					 NULL;
	if (!is_data || !S_ISREG(status->st_mode) || (theirs && access(theirs, R_OK) == 0))
		return 0;
	return take(parent, name, repository->salvage, "commits.git", path) < 0 ?
		       walk_cannot(walk, "save the repository's") :
		       0;
}

/* Its refs are the tips alone, and it borrows the objects that the host has. */
static int make_repository(const struct project *project, const struct tips *tips,
			   struct salvage *salvage, struct error *err)
{
	auto_buffer struct buffer refs = { 0 }, settings = { 0 }, alternates = { 0 };
	auto_worktree struct worktree host = { 0 };
	struct repository repository = { salvage };
	auto_walk struct walk walk = { take_git_data, &repository, err, .types_suffice = true };

	salvage->host_has_git = worktree_find(project->path, &host);
	if (salvage->host_has_git && !strchr(host.common, '\n')) {
		repository.hosts = host.common;
		buffer_printf(&alternates, "%s/objects\n", host.common);
	}
	for (size_t i = 0; i < tips->count; i++)
		buffer_printf(&refs, "%s %s\n", tips->items[i].id, tips->items[i].ref);
	salvage->is_sha256 = tips->count > 0 && strlen(tips->items[0].id) == SHA256_DIGITS;
	buffer_printf(&settings,
		      "[core]\n\trepositoryformatversion = 1\n\tbare = true\n[extensions]\n%s%s",
		      salvage->is_sha256 ? "\tobjectformat = sha256\n" : "",
		      tips->has_reftable ? "\trefstorage = reftable\n" : "");
	if (put_text(salvage, "/commits.git/config", buffer_span(&settings), err) < 0 ||
	    put_text(salvage, "/commits.git/refs/", span_of(""), err) < 0 ||
	    put_text(salvage, "/commits.git/packed-refs", buffer_span(&refs), err) < 0 ||
	    put_text(salvage, "/commits.git/objects/info/alternates", buffer_span(&alternates),
		     err) < 0)
		return -1;
	return walk_enter(&walk, project->workspace, ".git");
}

int salvage_workspace(struct project *project, int successor, struct salvage *salvage,
		      struct error *err)
{
	auto_tips struct tips tips = { 0 };
	struct error ignored; /* then all of them are saved */

	if (save_changes(project, successor, salvage, err) < 0 ||
	    commits_read_tips(project->workspace, &tips, err) < 0)
		return -1;
	if (successor >= 0)
		commits_drop_shared(successor, &tips, &ignored);
	commits_drop_known(project, &tips, &ignored);
	salvage->has_commits = tips.has_reftable || tips.count > 0;
	return salvage->has_commits ? make_repository(project, &tips, salvage, err) : 0;
}

/* Writes a version out of the pack, as an apply would into the host's folder. */
static int unpack(const struct project *project, unsigned number, const char *path,
		  const struct version *version, struct salvage *salvage, struct error *err)
{
	auto_free char *place = xformat("replaced/%u/%s", number, path);
	struct project target = *project;

	if (!S_ISREG(version->mode) && !S_ISLNK(version->mode))
		return 0;
	target.host = salvage->folder;
	salvage->replaced++;
	return host_put(&target, place, version) < 0 ?
		       fail(err, errno, "cannot save the host's '%s'", path) :
		       0;
}

static bool is_same_version(int pack, const struct version *a, const struct version *b)
{
	return modes_agree(a->mode, b->mode) && a->size == b->size &&
	       (a->offset == b->offset ||
		(a->offset != NOT_PACKED && b->offset != NOT_PACKED &&
		 extent_equal((struct extent){ pack, a->offset, a->size },
			      (struct extent){ pack, b->offset, b->size })));
}

int salvage_replaced(const struct project *project, unsigned end, struct salvage *salvage,
		     struct error *err)
{
	struct history history = history_find(&project->baseline);
	int pack = project->baseline.pack;

	/* The number after the last is that of an apply which was interrupted, if there is one. */
	for (unsigned number = history.first; number < end && number <= history.last + 1;
	     number++) {
		struct short_text name = number <= history.last ? history_plan_name(number) :
								  (struct short_text){ "applying" };
		auto_knowns struct knowns plan = { 0 };

		if (knowns_read(project->baseline.folder, name.text, &plan, err) < 0 &&
		    err->code != ENOENT)
			return -1;
		for (size_t i = 0; i + STEP <= plan.count; i += STEP) {
			const struct known *step = &plan.items[i];

			if (!is_same_version(pack, &step[OLD].version, &step[BASE].version) &&
			    !is_same_version(pack, &step[OLD].version, &step[NEW].version) &&
			    unpack(project, number, step->path, &step[OLD].version, salvage, err) <
				    0)
				return -1;
		}
	}
	return 0;
}

int salvage_edited(struct project *project, struct salvage *salvage, struct error *err)
{
	unsigned last = history_find(&project->baseline).last;
	auto_knowns struct knowns plan = { 0 };

	if (last > 0 &&
	    knowns_read(project->baseline.folder, history_plan_name(last).text, &plan, err) < 0)
		return -1;
	for (size_t i = 0; i + STEP <= plan.count; i += STEP) {
		const struct known *step = &plan.items[i];
		struct version edited;

		if (host_has(project, step->path, &step[NEW].version) ||
		    host_has(project, step->path, &step[OLD].version))
			continue;
		if (version_pack(&project->baseline, project->host, step->path, &edited) < 0)
			return fail(err, errno, "cannot save the host's '%s'", step->path);
		if (unpack(project, last, step->path, &edited, salvage, err) < 0)
			return -1;
	}
	return 0;
}

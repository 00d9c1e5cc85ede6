#include "runtime/host/project/unapplied.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "runtime/host/project/changes.h"
#include "runtime/host/project/commits.h"
#include "runtime/host/project/history.h"
#include "runtime/host/project/target.h"
#include "runtime/host/store/rescued.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/walk.h"
#include "runtime/lib/files/worktree.h"
#include "runtime/lib/isolate/mount.h"

/* Makes the file, link or empty folder at `path` in the workspace appear under `list` as well. */
static int take(int from, const char *name, const struct save *save, const char *list,
		const char *path)
{
	auto_free char *place = xformat("/%s/%s", list, path);
	auto_fd int to = mount_make_parents(save->folder, place);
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

/* Whether `root` has what the change has made, be that nothing. If that cannot be told, it has not.
 */
static bool has_the_same(int root, int workspace, const struct change *change)
{
	auto_fd int found = open_beneath(root, change->path, O_PATH | O_NOFOLLOW);
	char their_target[PATH_MAX] = "", our_target[PATH_MAX] = "";
	struct stat their = { 0 };

	if (root < 0 || (found < 0 ? is_shortage(errno) : fstat(found, &their) < 0) ||
	    !modes_agree(change->after.mode, their.st_mode))
		return false;
	if (!S_ISREG(their.st_mode) && !S_ISLNK(their.st_mode))
		return true;

	int flags = S_ISLNK(their.st_mode) ? O_PATH | O_NOFOLLOW : OPEN_UNTRUSTED;
	auto_fd int theirs = open_beneath(root, change->path, flags),
		    ours = open_beneath(workspace, change->path, flags);
	uint64_t size = change->after.size;
	if (S_ISLNK(their.st_mode))
		return readlinkat(theirs, "", their_target, PATH_MAX - 1) > 0 &&
		       readlinkat(ours, "", our_target, PATH_MAX - 1) > 0 &&
		       strcmp(their_target, our_target) == 0;
	return size == (uint64_t)their.st_size &&
	       extent_equal((struct extent){ theirs, 0, size }, (struct extent){ ours, 0, size });
}

static int save_change(const struct project *project, const struct change *change,
		       struct save *save, struct buffer *deleted)
{
	auto_free char *folder = path_parent(change->path), *name = path_leaf(change->path);

	if (change->before.mode &&
	    (!change->after.mode || S_ISDIR(change->before.mode) != S_ISDIR(change->after.mode))) {
		text_escape(deleted, span_of(change->path));
		buffer_add_byte(deleted, '\n');
		save->deleted++;
	}
	if (!change->after.mode)
		return 0;

	auto_fd int parent = open_beneath(project->workspace, folder, O_PATH | O_DIRECTORY);
	const char *list = change->hazard ? "held" : "files";
	++*(change->hazard ? &save->held : &save->files);
	return parent < 0 ? -1 : take(parent, name, save, list, change->path);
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
static int put_text(const struct save *save, const char *place, struct span text, struct error *err)
{
	auto_fd int parent = mount_make_parents(save->folder, place);

	if (parent < 0 || (text.length > 0 && file_create(save->folder, place + 1, 0644, text) < 0))
		return fail(err, errno, "cannot write '%s'", place + 1);
	return 0;
}

static int save_changes(struct project *project, int successor, struct save *save,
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
		    !has_the_same(project->host, project->workspace, change) &&
		    !has_the_same(successor, project->workspace, change) &&
		    save_change(project, change, save, &deleted) < 0)
			return fail(err, errno, "cannot save '%s'", change->path);
	if (walk_enter(&walk, save->folder, "files") < 0 ||
	    put_text(save, "/deleted", buffer_span(&deleted), err) < 0)
		return -1;
	save->has_obstacles = buffer_length(&in_the_way) > 0;
	return put_text(save, "/in-the-way", buffer_span(&in_the_way), err);
}

/* Up to this much, a saved repository is whole, whatever becomes of the host's. */
enum { WHOLE_BYTES_MAX = 64 << 20 };

struct repository {
	const struct save *save;
	const char *hosts; /* the folder of the host's repository, or NULL */
	bool only_measures;
	uint64_t bytes;
};

/*
 * Nothing that is taken can make git run a program or look elsewhere, as objects/info could. A file
 * of objects is named for its contents, so a large repository borrows those that the host has by
 * name.
 */
static int take_git_data(struct walk *walk, int parent, const char *name, const struct stat *status)
{
	static const char *const data[] = { "HEAD", "objects", "reftable", "shallow" };
	struct repository *repository = walk->context;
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
	if (!is_data || !S_ISREG(status->st_mode))
		return 0;
	if (repository->only_measures)
		repository->bytes += (uint64_t)status->st_size;
	if (repository->only_measures ||
	    (repository->save->borrows && theirs && access(theirs, R_OK) == 0))
		return 0;
	return take(parent, name, repository->save, "commits.git", path) < 0 ?
		       walk_cannot(walk, "save the repository's") :
		       0;
}

/* Its refs are the tips alone. What it lacks, as of a shared clone, git looks for in the host's. */
static int make_repository(const struct project *project, const struct tips *tips,
			   struct save *save, struct error *err)
{
	auto_buffer struct buffer refs = { 0 }, settings = { 0 }, alternates = { 0 };
	auto_worktree struct worktree host = { 0 };
	struct repository repository = { save, .only_measures = true };
	auto_walk struct walk walk = { take_git_data, &repository, err };

	if (worktree_find(project->path, &host, err) < 0)
		return -1;
	save->host_has_git = host.common;
	if (save->host_has_git && !strchr(host.common, '\n')) {
		repository.hosts = host.common;
		buffer_printf(&alternates, "%s/objects\n", host.common);
	}
	for (size_t i = 0; i < tips->count; i++)
		buffer_printf(&refs, "%s %s\n", tips->items[i].id, tips->items[i].ref);
	save->is_sha256 = tips->count > 0 && strlen(tips->items[0].id) == SHA256_DIGITS;
	buffer_printf(&settings,
		      "[core]\n\trepositoryformatversion = 1\n\tbare = true\n[extensions]\n%s%s",
		      save->is_sha256 ? "\tobjectformat = sha256\n" : "",
		      tips->has_reftable ? "\trefstorage = reftable\n" : "");
	if (put_text(save, "/commits.git/config", buffer_span(&settings), err) < 0 ||
	    put_text(save, "/commits.git/refs/", span_of(""), err) < 0 ||
	    put_text(save, "/commits.git/packed-refs", buffer_span(&refs), err) < 0 ||
	    put_text(save, "/commits.git/objects/info/alternates", buffer_span(&alternates), err) <
		    0 ||
	    walk_enter(&walk, project->workspace, ".git") < 0)
		return -1;
	save->borrows = repository.hosts && repository.bytes > WHOLE_BYTES_MAX;
	repository.only_measures = false;
	return walk_enter(&walk, project->workspace, ".git");
}

int save_workspace(struct project *project, int successor, struct save *save, struct error *err)
{
	auto_tips struct tips tips = { 0 };
	struct error ignored; /* then all of them are saved */

	if (save_changes(project, successor, save, err) < 0 ||
	    commits_read_tips(project->workspace, &tips, err) < 0)
		return -1;
	if (successor >= 0)
		commits_drop_shared(successor, &tips, &ignored);
	commits_drop_known(project, &tips, &ignored);
	save->has_commits = tips.has_reftable || tips.count > 0;
	return save->has_commits ? make_repository(project, &tips, save, err) : 0;
}

/* Writes a version out of the pack into the save's `list`, as an apply would into the host's
 * folder. */
static int unpack(const struct project *project, const char *list, const char *path,
		  const struct version *version, struct save *save, struct error *err)
{
	auto_free char *place = xformat("%s/%s", list, path);
	struct project into_save = *project;

	if (!S_ISREG(version->mode) && !S_ISLNK(version->mode))
		return 0;
	into_save.host = into_save.workspace = save->folder;
	++*(project->pull ? &save->overwritten : &save->replaced);
	if (target_put(&into_save, place, version) < 0)
		return fail(err, errno, "cannot save the %s's '%s'",
			    project->pull ? "sandbox" : "host", path);
	return 0;
}

static bool is_same_version(int pack, const struct version *a, const struct version *b)
{
	return modes_agree(a->mode, b->mode) && a->size == b->size &&
	       (a->offset == b->offset ||
		(a->offset != NOT_PACKED && b->offset != NOT_PACKED &&
		 extent_equal((struct extent){ pack, a->offset, a->size },
			      (struct extent){ pack, b->offset, b->size })));
}

/* Saves the target's own changes that a plan replaces, if there is a plan of that name. */
static int save_forced(const struct project *project, const char *name, const char *list,
		       struct save *save, struct error *err)
{
	auto_knowns struct knowns plan = { 0 };
	int pack = project->baseline.pack;

	if (plan_read(&project->baseline, name, &plan, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	for (size_t i = 0; i < plan.count; i += STEP) {
		const struct known *step = &plan.items[i];

		if (!step_is_merge(step) &&
		    !is_same_version(pack, &step[OLD].version, &step[BASE].version) &&
		    !is_same_version(pack, &step[OLD].version, &step[NEW].version) &&
		    unpack(project, list, step->path, &step[OLD].version, save, err) < 0)
			return -1;
	}
	return 0;
}

int save_replaced(const struct project *project, unsigned end, struct save *save, struct error *err)
{
	struct history history = history_find(&project->baseline);

	/* The number after the last is that of an apply which was interrupted, if there is one. */
	for (unsigned number = history.first; number < end && number <= history.last + 1;
	     number++) {
		struct short_text name = number <= history.last ?
						 history_plan_name(number) :
						 (struct short_text){ PLAN_APPLYING };
		auto_free char *list = xformat("replaced/%u", number);

		if (save_forced(project, name.text, list, save, err) < 0)
			return -1;
	}
	return 0;
}

int save_overwritten(const struct project *project, struct save *save, struct error *err)
{
	return save_forced(project, PLAN_PULLING, "overwritten", save, err);
}

int save_edited(struct project *project, struct save *save, struct error *err)
{
	unsigned last = history_find(&project->baseline).last;
	auto_free char *list = xformat("replaced/%u", last);
	auto_knowns struct knowns plan = { 0 };

	if (last > 0 && plan_read(&project->baseline, history_plan_name(last).text, &plan, err) < 0)
		return -1;
	for (size_t i = 0; i + STEP <= plan.count; i += STEP) {
		const struct known *step = &plan.items[i];
		int is_known = target_matches(project, step->path, &step[NEW].version);
		struct version edited;

		if (is_known == 0)
			is_known = target_matches(project, step->path, &step[OLD].version);
		if (is_known > 0)
			continue;
		if (is_known < 0 ||
		    version_pack(&project->baseline, project->host, step->path, &edited) < 0)
			return fail(err, errno, "cannot save the host's '%s'", step->path);
		if (unpack(project, list, step->path, &edited, save, err) < 0)
			return -1;
	}
	return 0;
}

static void add_count(struct buffer *summary, uint64_t count, const char *what)
{
	if (count > 0)
		buffer_printf(summary, "%" PRIu64 " %s, ", count, what);
}

static char *quoted(const char *word)
{
	struct buffer text = { 0 };

	text_quote(&text, word);
	return buffer_take_text(&text);
}

/* Each command names its folders in full, so it does no harm wherever it is run or if one fails. */
static void write_readme(const struct project *project, const struct save *save, struct buffer *out)
{
	auto_free char *from = quoted(save->path), *to = quoted(project->path),
		       *name = path_leaf(save->path);

	buffer_printf(out,
		      "Cordon saved this from the sandbox '%s'. It goes after %d days, or sooner\n"
		      "if all saved work passes %s. Read it before you run any of it.\n\n"
		      "Not saved: what git ignores, contents that were only staged, and the\n"
		      "commits of submodules and other nested repositories.\n",
		      save->sandbox, RESCUED_DAYS, size_text(RESCUED_BYTES_MAX).text);
	if (save->has_obstacles)
		buffer_printf(
			out,
			"\nA file became a folder, or the reverse. This moves yours aside:\n\n"
			"    xargs -0 -a %s/in-the-way -I{} mv -T --backup=t {} {}.old\n",
			from);
	if (save->files)
		buffer_printf(out,
			      "\nfiles/ has what was added or changed. This replaces yours:\n\n"
			      "    cp -RP --remove-destination %s/files/. %s\n",
			      from, to);
	if (save->held)
		buffer_add_text(out, "\nheld/ has changes to files that your tools run unasked.\n");
	if (save->deleted)
		buffer_add_text(out, "\ndeleted lists the paths that the sandbox had removed.\n");
	if (save->replaced)
		buffer_add_text(out, "\nreplaced/N/ has your own files that the Nth apply, or its "
				     "undoing, replaced by force.\n");
	if (save->overwritten)
		buffer_add_text(
			out,
			"\noverwritten/ has the sandbox's files that 'pull --force' replaced.\n"
			"'cordon upload' puts one back.\n");
	if (save->has_commits && !save->host_has_git)
		buffer_printf(
			out, "\nThis makes a repository for the commits:\n\n    git init -q %s%s\n",
			save->is_sha256 ? "--object-format=sha256 " : "", to);
	if (save->has_commits)
		buffer_printf(
			out,
			"\ncommits.git has the commits that your repository lacks.%s\n"
			"After this, 'git branch -r' lists them:\n\n"
			"    git --git-dir=%s/.git -c fetch.fsckObjects=true fetch %s\\\n"
			"        --no-tags %s/commits.git '+refs/*:refs/remotes/saved/%s/*'\n",
			save->borrows ? " It borrows objects from that,\nso fetch before you move "
					"it or prune its history." :
					"",
			to, save->host_has_git ? "" : "--update-shallow ", from, name);
}

int save_describe(const struct project *project, const struct save *save, struct buffer *summary,
		  struct error *err)
{
	auto_buffer struct buffer readme = { 0 };

	add_count(summary, save->files, "changed");
	add_count(summary, save->held, "held back");
	add_count(summary, save->deleted, "removed");
	add_count(summary, save->replaced, "of yours that --force replaced");
	add_count(summary, save->overwritten, "of its own that --force replaced");
	buffer_add_text(summary, save->has_commits ? "commits, " : "");
	if (buffer_length(summary) == 0)
		return 0;
	buffer_truncate(summary, buffer_length(summary) - strlen(", "));
	write_readme(project, save, &readme);
	return put_text(save, "/README", buffer_span(&readme), err);
}

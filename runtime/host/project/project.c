#include "runtime/host/project/project.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/exclude.h"
#include "runtime/lib/files/walk.h"
#include "runtime/lib/files/worktree.h"

#define TEMPORARY_PREFIX ".cordon-draft"

struct importing {
	struct baseline *baseline;
	const char *prefix;             /* of the paths that the cloner gives */
	const struct strings *excluded; /* by the policy; may be NULL */
	struct progress *progress;
	struct ignored_secrets *secrets;
};

bool project_compares(const char *path)
{
	bool in_git = false;

	for (struct span rest = span_of(path), name; span_next(&rest, "/", &name);
	     in_git = span_is(name, ".git"))
		if (span_starts(name, TEMPORARY_PREFIX) ||
		    (in_git && !span_is(name, "config") && !span_is(name, "hooks")))
			return false;
	return true;
}

static int add_to_baseline(void *context, const char *copied, const struct stat *status, int parent,
			   const char *name, int copy)
{
	const struct importing *importing = context;
	auto_free char *path = xformat("%s%s", importing->prefix, copied);
	struct version version = { status->st_mode, 0, NOT_PACKED,
				   nanoseconds_of(status->st_mtim) };
	struct stat made = { 0 };

	if (!project_compares(path) || (S_ISDIR(version.mode) && strcmp(name, ".git") == 0))
		return 0;
	if (S_ISLNK(version.mode) &&
	    baseline_pack_link(importing->baseline, parent, name, &version) < 0)
		return -1;
	if (copy >= 0) {
		if (fstat(copy, &made) < 0)
			return -1;
		version.size = (uint64_t)made.st_size;
		if (version.size <= PACKED_FILE_MAX &&
		    baseline_pack_file(importing->baseline, copy, &version) < 0)
			return -1;
	}
	knowns_add(&importing->baseline->manifest, path, version, stamp_of(&made));
	return 0;
}

/* The policy's patterns see a path as it will be in the copy. */
static bool is_excluded(void *context, const char *copied, const char *name, bool is_folder)
{
	const struct importing *importing = context;
	auto_free char *path = xformat("%s%s", importing->prefix, copied);
	bool excluded =
		importing->excluded && exclude_matches(importing->excluded, path, name, is_folder);

	importing->progress->skipped += excluded;
	return excluded;
}

static bool is_secret_left_out(void *context, const char *path, const char *name, bool is_folder)
{
	const struct importing *importing = context;

	/* What `exclude` names is left out anyway, and counted as that. */
	return !exclude_matches(importing->excluded, path, name, is_folder) &&
	       ignored_secrets_leave_out(importing->secrets, path, is_folder);
}

/* The copy becomes a repository of its own: the shared folder, with this worktree's over it. */
static int import_repository(int workspace, const struct worktree *worktree, struct cloner cloner,
			     struct error *err)
{
	static const char *const not_own[] = { "/commondir", "/gitdir", "/locked",
					       "/config.worktree" };
	static const char *const not_shared[] = { "/worktrees", "/index",      "/HEAD",
						  "/*_HEAD",    "/logs/HEAD",  "/COMMIT_EDITMSG",
						  "/MERGE_*",   "/BISECT_*",   "/rebase-*",
						  "/sequencer", "/AUTO_MERGE", "/modules" };
	const struct strings own = { (char **)not_own, COUNT(not_own) },
			     shared = { (char **)not_shared, COUNT(not_shared) };
	struct progress uncounted = { 0 };
	auto_fd int git =
		unlinkat(workspace, ".git", 0) < 0 || mkdirat(workspace, ".git", 0755) < 0 ?
			-1 :
			openat(workspace, ".git", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (git < 0 ||
	    (cloner.owner.borrowed && fchown(git, cloner.owner.uid, cloner.owner.gid) < 0))
		return fail(err, errno, "cannot make the copy's repository");
	cloner.progress = &uncounted;
	cloner.leaves_out = is_excluded;
	cloner.excluded = &own;
	if (clone_tree(&cloner, AT_FDCWD, worktree->own, git, err) < 0)
		return -1;
	cloner.excluded = &shared;
	return clone_tree(&cloner, AT_FDCWD, worktree->common, git, err);
}

static void drop_from_baseline(struct baseline *baseline, const char *path)
{
	for (size_t i = 0; i < baseline->manifest.count; i++)
		if (strcmp(baseline->manifest.items[i].path, path) == 0)
			baseline->manifest.items[i].version.mode = 0;
}

/* The repository may have been a bare one. */
static int mark_not_bare(int workspace, struct baseline *baseline, struct error *err)
{
	auto_fd int settings = open_beneath(workspace, ".git/config", O_RDWR | O_APPEND);
	struct stat status;

	if (settings < 0 && errno == ENOENT) /* it is excluded, and the default serves */
		return 0;
	if (settings < 0 || fd_write_all(settings, span_of("[core]\n\tbare = false\n")) < 0 ||
	    fstat(settings, &status) < 0)
		return fail(err, errno, "cannot amend the copy's .git/config");
	drop_from_baseline(baseline, ".git/config");
	if (add_to_baseline(&(struct importing){ baseline, ".git/" }, "config", &status, -1,
			    "config", settings) < 0)
		return fail(err, errno, "cannot keep the original of .git/config");
	return 0;
}

static int import(struct project *project, struct cloner cloner, struct ignored_secrets *secrets,
		  struct error *err)
{
	struct importing importing = { &project->baseline, "", cloner.excluded, cloner.progress,
				       secrets };
	auto_worktree struct worktree worktree = { 0 };

	cloner.copied = add_to_baseline;
	cloner.leaves_out = is_secret_left_out;
	cloner.context = &importing;
	if (clone_tree(&cloner, AT_FDCWD, project->path, project->workspace, err) < 0 ||
	    ignored_secrets_check(secrets, err) < 0 ||
	    worktree_find(project->path, &worktree, err) < 0)
		return -1;
	if (!worktree.is_linked || faccessat(project->workspace, ".git", F_OK, 0) < 0)
		return 0;
	if (!worktree.is_mutual) {
		if (cloner.warn && !path_within(worktree.own, project->path))
			cloner.warn(worktree.own, "git will not work without it; give the folder "
						  "that holds it to --project");
		return 0;
	}
	if (is_excluded(&importing, ".git", ".git", true))
		return 0;
	drop_from_baseline(&project->baseline, ".git");
	importing.prefix = ".git/";
	if (import_repository(project->workspace, &worktree, cloner, err) < 0)
		return -1;
	return mark_not_bare(project->workspace, &project->baseline, err);
}

static int open_parts(int sandbox_folder, const char *path, bool is_new, struct project *project,
		      struct error *err)
{
	project->path = xstrdup(path);
	project->host =
		file_open_resolving(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	if (fail_if_shortage(project->host, path, err) < 0)
		return -1;
	project->workspace =
		openat(sandbox_folder, "workspace", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (project->workspace < 0)
		return fail(err, errno, "cannot open the workspace");
	return baseline_open(sandbox_folder, is_new, &project->baseline, err);
}

int project_import(int sandbox_folder, const char *path, struct cloner cloner,
		   struct ignored_secrets *secrets, struct error *err)
{
	auto_project struct project project = PROJECT_CLOSED;

	if (open_parts(sandbox_folder, path, true, &project, err) == 0 &&
	    import(&project, cloner, secrets, err) == 0)
		return baseline_save(&project.baseline, err);
	if (err->code == EACCES)
		error_advise(err, "make it readable, or name it with 'exclude' under [filesystem]");
	return fail_within(err, "project '%s'", path);
}

/* A number that tells one folder of this machine from another. */
static uint64_t number_of(const struct stat *folder)
{
	return (folder->st_ino ^ (uint64_t)folder->st_dev << 40) & (INT64_MAX >> 1);
}

int project_open(int sandbox_folder, const char *path, struct project *project, struct error *err)
{
	struct stat own;

	if (fstat(sandbox_folder, &own) < 0)
		return fail(err, errno, "cannot look at the sandbox's folder");
	snprintf(project->temporary_name, sizeof(project->temporary_name),
		 TEMPORARY_PREFIX "-%" PRIx64, number_of(&own));
	return open_parts(sandbox_folder, path, false, project, err);
}

/*
 * Each folder stands for one byte of `locks`: the project's is locked for writing, and those above
 * it for reading. Locking the folders above themselves would let any user hold up an apply.
 */
int project_lock(const struct project *project, int locks, struct error *err)
{
	for (const char *end = project->path; end; end = *end ? strchrnul(end + 1, '/') : NULL) {
		auto_free char *folder =
			xformat("%.*s/", (int)(end - project->path), project->path);
		struct flock byte = { .l_type = *end ? F_RDLCK : F_WRLCK, .l_len = 1 };
		struct stat status;

		if (stat(folder, &status) < 0)
			return fail(err, errno, "cannot look at '%s'", folder);
		byte.l_start = (off_t)number_of(&status);
		if (TEMP_FAILURE_RETRY(fcntl(locks, F_OFD_SETLKW, &byte)) < 0)
			return fail(err, errno, "cannot lock '%s'", folder);
	}
	/* For an apply from another state folder */
	return flock(project->host, LOCK_EX) < 0 ?
		       fail(err, errno, "cannot lock '%s'", project->path) :
		       0;
}

void project_close(struct project *project)
{
	free(take_pointer(&project->path));
	close_fd(&project->host);
	close_fd(&project->workspace);
	strings_free(&project->mount_points);
	strings_free(&project->secret_sources);
	free(take_pointer(&project->audit));
	strings_free(&project->hidden);
	baseline_close(&project->baseline);
}

int project_open_original(const struct project *project, const char *path,
			  const struct version *version)
{
	auto_fd int file = open_beneath(project->host, path, OPEN_UNTRUSTED);
	struct stat status;

	if (file < 0 || fstat(file, &status) < 0)
		return -1;
	errno = ESTALE;
	if (!modes_agree(status.st_mode, version->mode) ||
	    (uint64_t)status.st_size != version->size ||
	    nanoseconds_of(status.st_mtim) != version->host_time)
		return -1;
	return take_fd(&file);
}

#include "runtime/host/project/changes.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "runtime/host/project/choice.h"
#include "runtime/host/project/target.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/exclude.h"
#include "runtime/lib/files/ignore.h"
#include "runtime/lib/files/tracked.h"
#include "runtime/lib/files/walk.h"

struct comparing {
	struct project *project;
	struct changes *changes;
	bool with_ignored, enters_ignored;
	struct ignores ignores;
	size_t ignored_from; /* of the folder in hand */
	int64_t began;       /* a file changed since may change again within the clock's tick */
	bool has_new_stamps;
	struct tracked on_host, in_workspace;
	bool lacks_index; /* that is what the error is about */
};

const char *change_name(const struct version *before, const struct version *after)
{
	return !before->mode ? "added" : !after->mode ? "deleted" : "modified";
}

static struct change *add(struct changes *changes, const char *path, const struct known *known)
{
	struct change *change = list_append(&changes->arena, changes);

	*change = (struct change){ arena_copy_text(&changes->arena, path) };
	if (known)
		change->before = known->version;
	return change;
}

/*
 * Sets *ignored_from to 0 if either side tracks the path. With --ignored that makes no difference,
 * so a damaged index keeps nobody from their files.
 */
static int unignore_tracked(struct comparing *comparing, const char *path, size_t *ignored_from,
			    struct error *err)
{
	if (*ignored_from == 0 || comparing->with_ignored)
		return 0;

	int is_tracked = comparing->project->host < 0 ?
				 0 :
				 tracked_has(&comparing->on_host, path, *ignored_from, err);
	/* In a pull, a workload could otherwise get any ignored file by naming it in its index. */
	if (is_tracked == 0 && !comparing->project->pull)
		is_tracked = tracked_has(&comparing->in_workspace, path, *ignored_from, err);
	if (is_tracked < 0) {
		comparing->lacks_index = true;
		return fail_advising(err, "fix that, or include what git ignores with --ignored");
	}
	if (is_tracked)
		*ignored_from = 0;
	return 0;
}

static void count_ignored(struct changes *changes, const char *path)
{
	if (changes->ignored++ == 0)
		changes->first_ignored = arena_copy_text(&changes->arena, path);
}

/*
 * Returns as version_matches does. A file of the workspace's that matches is stamped, and not read
 * again. The host's have no stamps, so one that is large, or would only be counted as ignored,
 * is judged by its time.
 */
static int is_same(struct comparing *comparing, struct known *known, int parent, const char *name,
		   const struct stat *status)
{
	const struct version *version = &known->version;
	struct stamp stamp = stamp_of(status);
	bool is_file = S_ISREG(status->st_mode), is_hosts = comparing->project->pull;
	bool time_suffices = version->offset == NOT_PACKED ||
			     (comparing->ignored_from && !comparing->enters_ignored);

	if (!is_hosts && known_is_stamped(known, status))
		return 1;
	if (is_hosts && is_file && time_suffices && modes_agree(version->mode, status->st_mode) &&
	    version->size == (uint64_t)status->st_size && version->host_time == stamp.modified)
		return 1;

	int same = version_matches(comparing->project, known->path, version, parent, name, status);
	if (same > 0 && is_file && !is_hosts && stamp.changed < comparing->began) {
		known->stamp = stamp;
		comparing->has_new_stamps = true;
	}
	return same;
}

static int enter(struct walk *walk, int parent, const char *name, size_t ignored_from)
{
	struct comparing *comparing = walk->context;
	auto_free char *rules = xformat("%s/.gitignore", name);
	size_t outer_rules = comparing->ignores.count, outer_from = comparing->ignored_from;

	if (ignores_read(&comparing->ignores, parent, rules, walk_path(walk), walk->err) < 0)
		return -1;
	comparing->ignored_from = ignored_from;

	int result = walk_enter(walk, parent, name);
	comparing->ignores.count = outer_rules;
	comparing->ignored_from = outer_from;
	return result;
}

/* A new folder that holds nothing but what is ignored is no change. */
static int enter_new(struct walk *walk, int parent, const char *name, size_t ignored_from)
{
	struct changes *changes = ((struct comparing *)walk->context)->changes;
	size_t count = changes->count, ignored = changes->ignored;
	int result = enter(walk, parent, name, ignored_from);

	if (changes->count == count && changes->ignored > ignored &&
	    !changes->items[count - 1].before.mode)
		changes->count--;
	return result;
}

static void mark_seen_beneath(struct baseline *baseline, const char *folder)
{
	for (size_t i = 0; i < baseline->manifest.count; i++)
		baseline->manifest.items[i].seen |=
			path_is_in(baseline->manifest.items[i].path, folder);
}

/* Whether the policy keeps something of the host's from a pull. It then counts as unchanged. */
static bool is_kept_out(struct comparing *comparing, const char *path, const char *name,
			const struct stat *status)
{
	struct project *project = comparing->project;
	struct changes *changes = comparing->changes;
	bool is_folder = S_ISDIR(status->st_mode);

	if (!exclude_matches(project->pull->excluded, path, name, is_folder) &&
	    !avoided_why(project->pull->avoided, status) &&
	    !ignored_secrets_leave_out(project->pull->secrets, path, is_folder))
		return false;
	if (baseline_find(&project->baseline, path))
		mark_seen_beneath(&project->baseline, path);
	*list_append(&changes->arena, &changes->kept_out) = arena_copy_text(&changes->arena, path);
	return true;
}

/* A pull leaves each repository's own files alone: commits come by way of git. */
static bool is_compared(const struct project *project, const char *path)
{
	for (struct span rest = span_of(path), name; project->pull && span_next(&rest, "/", &name);)
		if (span_is(name, ".git"))
			return false;
	return project_compares(path);
}

static int visit(struct walk *walk, int parent, const char *name, const struct stat *status)
{
	struct comparing *comparing = walk->context;
	struct project *project = comparing->project;
	const char *path = walk_path(walk);
	bool is_folder = S_ISDIR(status->st_mode);

	if (!(is_folder || S_ISREG(status->st_mode) || S_ISLNK(status->st_mode)) ||
	    !is_compared(project, path) ||
	    (project->pull && is_kept_out(comparing, path, name, status)))
		return 0;
	if (strings_contain(&project->mount_points, path)) {
		mark_seen_beneath(&project->baseline, path);
		return 0;
	}
	if (is_folder && strcmp(name, ".git") == 0)
		return walk_enter(walk, parent, name);

	struct known *known = baseline_find(&project->baseline, path);
	size_t ignored_from = comparing->ignored_from;
	if (!ignored_from && (is_folder || !known) &&
	    ignores_match(&comparing->ignores, path, is_folder))
		ignored_from = strlen(path);
	if (known)
		known->seen = true;
	int same = known ? is_same(comparing, known, parent, name, status) : 0;
	if (same < 0)
		return walk_cannot(walk, "read");
	if (same)
		return is_folder ? enter(walk, parent, name, ignored_from) : 0;

	size_t untracked_from = known ? 0 : ignored_from;
	if (unignore_tracked(comparing, path, &untracked_from, walk->err) < 0)
		return -1;
	if (untracked_from && !comparing->enters_ignored) {
		count_ignored(comparing->changes, path);
		return 0;
	}

	struct change *change = add(comparing->changes, path, known);
	change->after = (struct version){ status->st_mode,
					  is_folder ? 0 : (uint64_t)status->st_size, NOT_PACKED };
	change->ignored_from = untracked_from;
	return is_folder ? enter_new(walk, parent, name, ignored_from) : 0;
}

static int compare_changes(const void *a, const void *b)
{
	return strcmp(((const struct change *)a)->path, ((const struct change *)b)->path);
}

/* What came from the host is judged by the host's rules, which the workspace may have lost. */
static int mark_ignored_originals(struct comparing *comparing, struct error *err)
{
	cleanup_with(ignores_free) struct ignores rules = { 0 };
	const struct changes *changes = comparing->changes;

	for (struct change *change = changes->items; change < changes->items + changes->count;
	     change++) {
		ssize_t found = change->before.mode ?
					ignores_find(&rules, comparing->project->host, change->path,
						     S_ISDIR(change->before.mode), err) :
					0;
		size_t from = (size_t)found;

		if (found < 0 || unignore_tracked(comparing, change->path, &from, err) < 0)
			return -1;
		if (from)
			change->ignored_from = from;
	}
	return 0;
}

static void comparing_free(struct comparing *comparing)
{
	ignores_free(&comparing->ignores);
	tracked_free(&comparing->on_host);
	tracked_free(&comparing->in_workspace);
}

static int explain_walk(const struct project *project, struct error *err)
{
	if (err->code == EACCES)
		error_advise(
			err,
			project->pull ?
				"make it readable, or name it with 'exclude' under [filesystem]" :
				"run 'chmod -R u+rX' on it in the sandbox");
	return project->pull ? fail_within(err, "project '%s'", project->path) :
			       fail_within(err, "in the workspace");
}

int changes_find(struct project *project, const struct choosing *choosing, struct changes *changes,
		 struct error *err)
{
	cleanup_with(comparing_free) struct comparing comparing = {
		project,
		changes,
		choosing->with_ignored,
		choosing->with_ignored || choosing->paths->count > 0,
		.on_host = { project->host, project->path },
		.in_workspace = { project->workspace },
	};
	auto_walk struct walk walk = { visit, &comparing, err };
	const struct knowns *manifest = &project->baseline.manifest;
	int side = project_source_side(project);
	struct error ignored; /* the next comparison takes longer */
	struct timespec now;

	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	comparing.began = nanoseconds_of(now);
	if (ignores_read(&comparing.ignores, side, ".git/info/exclude", "", err) < 0 ||
	    enter(&walk, side, ".", 0) < 0)
		return comparing.lacks_index ? -1 : explain_walk(project, err);
	if (project->pull && ignored_secrets_check(project->pull->secrets, err) < 0)
		return -1;
	for (size_t i = 0; i < manifest->count; i++)
		if (!manifest->items[i].seen && is_compared(project, manifest->items[i].path))
			add(changes, manifest->items[i].path, &manifest->items[i]);
	if (comparing.has_new_stamps)
		baseline_save(&project->baseline, &ignored);
	if (changes->count > 1)
		qsort(changes->items, changes->count, sizeof(*changes->items), compare_changes);
	if (mark_ignored_originals(&comparing, err) < 0 ||
	    choice_make(project, choosing, changes, err) < 0)
		return -1;
	for (size_t i = 0; choosing->paths->count == 0 && i < changes->count; i++)
		if (!changes->items[i].is_listed && !changes->items[i].is_implied)
			count_ignored(changes, changes->items[i].path);
	return 0;
}

void changes_free(struct changes *changes)
{
	arena_free(&changes->arena);
}

void changes_report_ignored(const struct changes *changes, struct project_report *report)
{
	report->ignored = changes->ignored;
	if (changes->first_ignored)
		report->first_ignored = arena_copy_text(&report->arena, changes->first_ignored);
}

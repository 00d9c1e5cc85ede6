#include "runtime/host/project/choice.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "runtime/host/project/bare.h"
#include "runtime/host/store/own_files.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/hazards.h"
#include "runtime/lib/files/walk.h"
#include "runtime/lib/wire/layout.h"

static const char for_want_of_policy[] = "the policy is damaged, so what it protects is not known";
static const char in_hidden_folder[] = "the policy hides that folder of the host's";

/* What is known of the paths that are not applied unasked. */
struct dangers {
	const struct project *project;
	struct hazards hazards;
	struct bare_check bare;
	struct own_places own;
};

static int dangers_find(struct dangers *dangers, const struct changes *changes, struct error *err)
{
	const struct project *project = dangers->project;
	auto_git_user struct git_user user = { 0 };

	bare_check_open(&dangers->bare, project, changes, err);
	if (changes->count == 0 || project->host < 0 || project->pull)
		return 0;
	if (own_places_find(&dangers->own, project->path, err) < 0)
		return -1;
	git_user_find(&user);
	return hazards_find(project->path, &user, &dangers->hazards, err);
}

static void dangers_free(struct dangers *dangers)
{
	hazards_free(&dangers->hazards);
	bare_check_close(&dangers->bare);
	own_places_free(&dangers->own);
}

/* Whether `path` is or lies in one of the absolute `places` that are within the project. */
static bool is_among(const struct dangers *found, const struct strings *places, const char *path)
{
	auto_free char *whole = path_clean(found->project->path, path);

	for (size_t i = 0; i < places->count; i++)
		if (path_within(places->items[i], found->project->path) &&
		    path_within(whole, places->items[i]))
			return true;
	return false;
}

static bool is_hazard(struct dangers *found, const char *path)
{
	auto_free char *whole = path_clean(found->project->path, path);

	return hazards_include(&found->hazards, path) || bare_check_includes(&found->bare, path) ||
	       own_places_include(&found->own, whole) ||
	       is_among(found, &found->project->secret_sources, path);
}

/* A folder above Cordon's own files may come or go, but nothing else may take its place. */
static bool is_cordons(const struct dangers *found, const struct change *change)
{
	auto_free char *whole = path_clean(found->project->path, change->path);
	const char *audit = found->project->audit;

	return own_places_include(&found->own, whole) || (audit && strcmp(audit, whole) == 0) ||
	       (change->after.mode && !S_ISDIR(change->after.mode) &&
		own_places_lie_beyond(&found->own, whole));
}

/* A ".." after a name could go back from wherever another link leads, so it counts as leaving. */
static bool link_leaves(const char *path, const char *target)
{
	size_t depth = 0;
	bool descends = false;

	for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
		depth++;
	for (struct span rest = span_of(target), name; span_next(&rest, "/", &name);) {
		if (span_is(name, "..") && (descends || depth-- == 0))
			return true;
		descends |= !span_is(name, "..") && !span_is(name, ".");
	}
	return *target == '/';
}

static const char *reason_for_link(struct dangers *found, const char *path, const char *target)
{
	auto_free char *folder = path_parent(path), *base = xformat("/%s", folder),
		       *reached = path_clean(base, target);

	if (hazards_lie_beyond(&found->hazards, path))
		return "the host would run what the link leads to";
	if (!*target || link_leaves(path, target))
		return "the link leads out of the project";
	return reached[1] && is_hazard(found, reached + 1) ?
		       "the link leads to what the host would run" :
		       NULL;
}

/* `target` is that of a link, or "" if it cannot be read. */
static const char *reason_to_hold(struct dangers *found, const struct change *change,
				  const char *target)
{
	if (change->is_cordons)
		return "Cordon's own files are never applied; use 'cordon download'";
	if (is_among(found, &found->project->secret_sources, change->path))
		return "a secret of the policy's comes from it";
	if (is_hazard(found, change->path))
		return "the host would run it";

	const char *reason =
		S_ISLNK(change->after.mode) ? reason_for_link(found, change->path, target) : NULL;
	if (!reason && found->project->lacks_policy)
		return for_want_of_policy;
	return !reason && is_among(found, &found->project->hidden, change->path) ?
		       in_hidden_folder :
		       reason;
}

static int judge(struct dangers *found, struct change *change, struct error *err)
{
	char target[PATH_MAX];
	ssize_t length = 0;

	if (S_ISLNK(change->after.mode)) {
		auto_fd int link =
			open_beneath(found->project->workspace, change->path, O_PATH | O_NOFOLLOW);

		if (fail_if_shortage(link, change->path, err) < 0)
			return -1;
		length = readlinkat(link, "", target, sizeof(target) - 1);
	}
	target[length < 0 ? 0 : length] = '\0';
	change->is_cordons = is_cordons(found, change);
	change->hazard = reason_to_hold(found, change, target);
	return 0;
}

static char *within_project(const struct project *project, const char *named)
{
	auto_free char *whole = path_clean(SANDBOX_WORKSPACE, named);
	const char *top = *named == '/' && path_within(whole, project->path) ? project->path :
									       SANDBOX_WORKSPACE;

	if (!path_within(whole, top))
		return NULL;
	return xstrdup(whole + strlen(top) + (whole[strlen(top)] == '/'));
}

static struct change *first_from(const struct changes *changes, const char *path)
{
	size_t low = 0, high = changes->count;

	while (low < high)
		if (strcmp(changes->items[(low + high) / 2].path, path) < 0)
			low = (low + high) / 2 + 1;
		else
			high = (low + high) / 2;
	return changes->items + low;
}

/* Naming a folder does not release what is held back or ignored in it, unless it is so itself. */
static bool choose(struct changes *changes, struct dangers *found, const char *path, bool is_named,
		   bool with_ignored)
{
	const struct change *end = changes->items + changes->count;
	auto_free char *within = xformat(*path ? "%s/" : "%s", path);
	bool releases = *path && is_hazard(found, path), any = false;
	bool names_hidden = is_among(found, &found->project->hidden, path);
	struct change *change = first_from(changes, path);

	if (change < end && strcmp(change->path, path) == 0)
		any = change->is_listed = change->is_chosen = true;
	for (change = first_from(changes, within);
	     change < end && span_starts(span_of(change->path), within); change++) {
		if (!with_ignored && change->ignored_from > strlen(path))
			continue;
		any = change->is_listed = true;
		change->is_chosen |= !change->hazard || releases ||
				     (names_hidden && change->hazard == in_hidden_folder) ||
				     (is_named && change->hazard == for_want_of_policy);
	}
	return any;
}

static struct change *folder_of(const struct changes *changes, const struct change *change)
{
	auto_free char *parent = path_parent(change->path);
	struct change *folder = first_from(changes, parent);

	return folder < change && strcmp(folder->path, parent) == 0 ? folder : NULL;
}

/* A folder is made if anything in it is, and removed only if everything in it is. */
static void settle_folders(struct changes *changes)
{
	for (size_t i = changes->count; i-- > 0;) {
		const struct change *change = &changes->items[i];
		struct change *folder = folder_of(changes, change);

		if (!folder)
			continue;
		if (!folder->is_implied && !folder->before.mode)
			folder->is_chosen = false;
		folder->is_implied = !folder->before.mode || !folder->after.mode;
		if (S_ISDIR(folder->after.mode))
			folder->is_chosen |= change->is_chosen;
		else
			folder->is_chosen &= change->is_chosen;
	}
}

static int choose_named(struct changes *changes, struct dangers *found, const char *named,
			bool with_ignored, struct error *err)
{
	auto_free char *path = within_project(found->project, named);

	for (size_t i = 0; path && i < changes->kept_out.count; i++)
		if (path_is_in(path, changes->kept_out.items[i]))
			return fail(err, ERR_DENIED,
				    "'%s' is kept out of the sandbox, as Cordon's own state or by "
				    "the policy; see 'exclude', 'hide' and 'ignored_secrets' under "
				    "[filesystem]",
				    named);
	if (path && changes->count > 0 && choose(changes, found, path, true, with_ignored))
		return 0;

	int mode = path ? mode_beneath(project_source_side(found->project), path, err) : 0;
	if (mode != 0)
		return mode < 0 ? -1 : 0;
	error_set(err, ERR_NOT_FOUND,
		  "the project has no '%s'; give a path from its top, as 'cordon diff' lists it",
		  named);
	err->code = ESRCH;
	return -1;
}

int choice_make(const struct project *project, const struct choosing *choosing,
		struct changes *changes, struct error *err)
{
	const struct strings *paths = choosing->paths;
	cleanup_with(dangers_free) struct dangers found = { project };

	if (dangers_find(&found, changes, err) < 0)
		return -1;
	for (size_t i = 0; !project->pull && i < changes->count; i++)
		if (judge(&found, &changes->items[i], err) < 0)
			return -1;
	if (changes->count > 0 && paths->count == 0)
		choose(changes, &found, "", false, choosing->with_ignored);
	for (size_t i = 0; i < paths->count; i++)
		if (choose_named(changes, &found, paths->items[i], choosing->with_ignored, err) < 0)
			return -1;
	for (size_t i = 0; i < changes->count; i++) {
		struct change *change = &changes->items[i];

		change->is_refused = change->is_cordons && change->is_chosen;
		change->is_chosen &= !change->is_cordons;
	}
	settle_folders(changes);
	return found.bare.has_failed ? -1 : 0;
}

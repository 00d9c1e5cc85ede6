#include "runtime/project/choice.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/fd.h"
#include "runtime/base/path.h"
#include "runtime/files/hazards.h"
#include "runtime/files/walk.h"
#include "runtime/isolate/layout.h"

/* A ".." after a name could go back from wherever another link leads, so it counts as leaving. */
static const char *judge_link(const struct project *project, const struct hazards *found,
			      const char *path)
{
	auto_fd int link =
		unless_starved(open_beneath(project->workspace, path, O_PATH | O_NOFOLLOW));
	auto_free char *folder = path_parent(path), *base = xformat("/top/%s", folder);
	char target[PATH_MAX] = "";
	bool descends = false,
	     leaves = readlinkat(link, "", target, sizeof(target) - 1) < 0 || *target == '/';

	for (struct span rest = span_of(target), name; span_next(&rest, "/", &name);) {
		leaves |= descends && span_is(name, "..");
		descends |= !span_is(name, "..") && !span_is(name, ".");
	}

	auto_free char *reached = path_clean(base, target);
	size_t depth = 0, climbed = 0;
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
		depth++;
	for (struct span rest = span_of(target), name; span_next(&rest, "/", &name);)
		climbed += span_is(name, "..");
	if (leaves || climbed > depth)
		return "the link leads out of the project";
	return reached[strlen("/top")] && hazards_include(found, reached + strlen("/top/")) ?
		       "the link leads to what the host would run" :
		       NULL;
}

/* A folder with these two is a repository to git, whatever it is called. */
static bool is_bare_settings(const struct project *project, const char *path)
{
	auto_free char *folder = path_parent(path), *name = path_leaf(path),
		       *head = xformat("%s/HEAD", folder);
	auto_fd int fd = strcmp(name, "config") == 0 || strcmp(name, "commondir") == 0 ?
				 unless_starved(open_beneath(project->workspace, head,
							     O_PATH | O_NOFOLLOW)) :
				 -1;

	return fd >= 0;
}

static const char *judge(const struct project *project, const struct hazards *found,
			 const struct change *change)
{
	if (hazards_include(found, change->path) || is_bare_settings(project, change->path))
		return "the host would run it";
	if (!S_ISLNK(change->after.mode))
		return NULL;
	return hazards_lie_beyond(found, change->path) ?
		       "the host would run what the link leads to" :
		       judge_link(project, found, change->path);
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
static bool choose(struct changes *changes, const struct hazards *found, const char *path,
		   bool with_ignored)
{
	const struct change *end = changes->items + changes->count;
	auto_free char *within = xformat(*path ? "%s/" : "%s", path);
	bool releases = *path && hazards_include(found, path), any = false;
	struct change *change = first_from(changes, path);

	if (change < end && strcmp(change->path, path) == 0)
		any = change->is_listed = change->is_chosen = true;
	for (change = first_from(changes, within);
	     change < end && span_starts(span_of(change->path), within); change++) {
		if (!with_ignored && change->ignored_from > strlen(path))
			continue;
		any = change->is_listed = true;
		change->is_chosen |= !change->hazard || releases;
	}
	return any;
}

static bool is_there(const struct project *project, const char *path)
{
	auto_fd int fd =
		unless_starved(open_beneath(project->workspace, path, O_PATH | O_NOFOLLOW));

	return fd >= 0;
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

int choice_make(const struct project *project, const struct choosing *choosing,
		struct changes *changes, struct error *err)
{
	const struct strings *paths = choosing->paths;
	auto_git_user struct git_user user = { 0 };
	auto_hazards struct hazards found = { 0 };

	git_user_find(&user);
	if (changes->count > 0 && project->host >= 0 &&
	    hazards_find(project->path, &user, &found, err) < 0)
		return -1;
	for (size_t i = 0; i < changes->count; i++)
		changes->items[i].hazard = judge(project, &found, &changes->items[i]);
	if (changes->count > 0 && paths->count == 0)
		choose(changes, &found, "", choosing->with_ignored);
	for (size_t i = 0; i < paths->count; i++) {
		auto_free char *path = within_project(project, paths->items[i]);

		if (path && ((changes->count > 0 &&
			      choose(changes, &found, path, choosing->with_ignored)) ||
			     is_there(project, path)))
			continue;
		error_set(err, 0,
			  "the project has no '%s'; give a path from its top, as 'cordon diff' "
			  "lists it",
			  paths->items[i]);
		err->code = ESRCH;
		return -1;
	}
	settle_folders(changes);
	for (const struct change *change = changes->items;
	     paths->count == 0 && change < changes->items + changes->count; change++)
		if (!change->is_listed && !change->is_implied)
			changes_leave_out(changes, change->path);
	return 0;
}

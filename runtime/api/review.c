#include "runtime/api/review.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/internal/rescue.h"
#include "runtime/api/sandboxes.h"
#include "runtime/host/project/apply.h"
#include "runtime/host/project/commits.h"
#include "runtime/host/project/history.h"
#include "runtime/host/store/measure.h"
#include "runtime/lib/base/fd.h"

static int open_project(struct session *session, bool still, int *ret_lock, struct project *project,
			struct error *err)
{
	auto_free char *path = NULL;

	if (projects_find_path(session, &path, err) < 0 ||
	    session_hold(session, still, ret_lock, err) < 0)
		return -1;
	return projects_open(&session->sandbox, project, err);
}

/* Where the host has no repository or no git, there is nothing that fetch could bring. */
static void describe_unfetched(const struct project *project, json_t *report)
{
	auto_strings struct strings branches = { 0 }, others = { 0 };
	auto_tips struct tips tips = { 0 };
	struct error trouble;

	if (commits_read_tips(project->workspace, &tips, &trouble) < 0 ||
	    commits_drop_known(project, &tips, &trouble) < 0) {
		end_if_starved(trouble.code);
		tips.count = 0;
	}
	for (size_t i = 0; i < tips.count; i++) {
		const char *ref = tips.items[i].ref;

		if (span_starts(span_of(ref), "refs/heads/"))
			strings_add(&branches, ref + strlen("refs/heads/"));
		else if (strcmp(ref, "refs/detached/HEAD") == 0)
			strings_add(&branches, "HEAD");
		else
			strings_add(&others, ref + strlen("refs/"));
	}
	strings_sort(&branches);
	strings_sort(&others);
	json_object_set_new(report, "unfetched", json_from_strings(&branches));
	if (others.count > 0)
		json_object_set_new(report, "unfetchable", json_from_strings(&others));
}

static void describe_ignored(const struct changes *changes, json_t *report)
{
	json_put_number(report, "ignored", changes->ignored);
	json_put_text(report, "first_ignored", changes->first_ignored);
}

static void describe_changes(const struct project *project, const struct changes *changes,
			     bool with_patch, json_t *report)
{
	describe_ignored(changes, report);
	for (const struct change *change = changes->items; change < changes->items + changes->count;
	     change++) {
		if (!change->is_listed || change->is_implied)
			continue;
		apply_report(report, "changes", change->path, &change->before, &change->after,
			     change->hazard);
		if (with_patch && !patch_can_hold(project, change))
			apply_report(report, "not_in_patch", change->path, &change->before,
				     &change->after, NULL);
	}
}

int review_diff(struct session *session, const struct choosing *choosing,
		const struct patch_reader *reader, json_t **ret_report, struct error *err)
{
	auto_project struct project project = PROJECT_CLOSED;
	auto_scratch struct scratch scratch = SCRATCH_CLOSED;
	auto_changes struct changes changes = { 0 };
	auto_fd int lock = -1;

	if (open_project(session, false, &lock, &project, err) < 0 ||
	    changes_find(&project, choosing, &changes, err) < 0)
		return -1;
	*ret_report = must(json_pack("{s:s, s:[], s:b}", "project", project.path, "changes",
				     "interrupted", apply_was_interrupted(&project)));
	describe_changes(&project, &changes, reader, *ret_report);
	describe_unfetched(&project, *ret_report);
	if (!reader)
		return 0;
	if (scratch_open(&session->store, &scratch, err) < 0)
		return -1;

	auto_free char *repository = xformat("%s/scratch/%s", session->store.path, scratch.name);
	if (patch_prepare(&project, &changes, repository, err) < 0)
		return -1;
	close_fd(&lock); /* the reader may be a pager; the connection stays, and keeps the sandbox
			    from expiring */
	return patch_print(&project, repository, reader->take, reader->context, err);
}

static int apply_chosen(struct project *project, const struct choosing *choosing, bool force,
			json_t *report, struct error *err)
{
	auto_changes struct changes changes = { 0 };
	bool has_recovered = json_array_size(json_object_get(report, "applied")) > 0;

	/* The paths of an interrupted apply have nothing left to change. */
	if (changes_find(project, choosing, &changes, err) < 0)
		return has_recovered && err->code == ESRCH ? 0 : -1;
	describe_ignored(&changes, report);
	for (const struct change *change = changes.items; change < changes.items + changes.count;
	     change++)
		if (change->is_listed && !change->is_chosen && !change->is_implied)
			apply_report(report, change->is_refused ? "refused" : "held", change->path,
				     &change->before, &change->after,
				     change->hazard ? change->hazard :
						      "something in it is held back");
	return apply_changes(project, &changes, force, report, err);
}

static int apply(struct session *session, struct project *project, const struct choosing *choosing,
		 bool force, json_t *report, struct error *err)
{
	json_auto_t *unasked = must(json_object());
	int recovered = apply_recover(project, choosing ? report : unasked, err);

	if (recovered < 0)
		return -1;
	if (choosing)
		return apply_chosen(project, choosing, force, report, err);
	if (recovered)
		return json_object_update(report, unasked);
	if (force && rescue_edited(session, project, err) < 0)
		return fail_advising(err, "nothing was undone");
	return apply_undo(project, force, report, err);
}

/* Under a disk limit, the history has the room that the sandbox's own files leave. */
static int trim_history(struct session *session, struct project *project, struct error *err)
{
	uint64_t room = UINT64_MAX, used;
	unsigned first;

	if (project->disk_limit) {
		if (measure_as_owner(session->sandbox.folder, sandbox_parts, &used, err) < 0)
			return -1;
		room = project->disk_limit - smaller(used, project->disk_limit);
	}
	if (history_choose(&project->baseline, room, &first, err) < 0 ||
	    (first > history_find(&project->baseline).first &&
	     rescue_replaced(session, project, first, err) < 0))
		return -1;
	return history_trim(&project->baseline, first, err);
}

static int apply_locked(struct session *session, struct project *project,
			const struct choosing *choosing, bool force, json_t *report,
			struct error *err)
{
	auto_fd int locks = -1;
	struct error trouble;

	if (project->host < 0)
		return fail(err, 0,
			    "the project's folder '%s' is not there any more; put it back, or use "
			    "'cordon diff --patch'",
			    project->path);
	if (store_open_locks(&session->store, &locks, err) < 0 ||
	    project_lock(project, locks, err) < 0 ||
	    apply(session, project, choosing, force, report, err) < 0)
		return -1;
	if (trim_history(session, project, &trouble) < 0)
		session_notify(session, "older applies take up space until the next one: %s",
			       trouble.text);
	return 0;
}

int review_apply(struct session *session, const struct choosing *choosing, bool force,
		 json_t **ret_report, struct error *err)
{
	auto_project struct project project = PROJECT_CLOSED;
	int lock = -1, result = open_project(session, choosing, &lock, &project, err);

	if (result == 0) {
		*ret_report =
			must(json_pack("{s:s, s:[], s:[], s:[], s:i}", "project", project.path,
				       "applied", "held", "refused", "ignored", 0));
		result = apply_locked(session, &project, choosing, force, *ret_report, err);
	}

	size_t count = json_array_size(json_object_get(*ret_report, "applied"));
	auto_free char *detail = xformat("%zu in %s", count, count ? project.path : "");
	if (count > 0)
		link_log(session, choosing ? "applied" : "undone", detail);
	session_release(session, &lock);
	return result;
}

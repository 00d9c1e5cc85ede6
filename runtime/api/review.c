#include "runtime/api/review.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/held_project.h"
#include "runtime/api/internal/hold.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/internal/rescue.h"
#include "runtime/host/project/apply.h"
#include "runtime/host/project/commits.h"
#include "runtime/host/project/patch.h"
#include "runtime/host/project/plan.h"
#include "runtime/lib/base/fd.h"

/* Where the host has no repository or no git, there is nothing that fetch could bring. */
static int describe_unfetched(const struct project *project, struct project_report *report,
			      struct error *err)
{
	auto_tips struct tips tips = { 0 };

	if (commits_read_tips(project->workspace, &tips, err) < 0 ||
	    commits_drop_known(project, &tips, err) < 0)
		return is_shortage(err->code) ? -1 : 0;
	for (size_t i = 0; i < tips.count; i++) {
		const char *ref = tips.items[i].ref;

		if (span_starts(span_of(ref), "refs/heads/"))
			strings_add(&report->unfetched, ref + strlen("refs/heads/"));
		else if (strcmp(ref, "refs/detached/HEAD") == 0)
			strings_add(&report->unfetched, "HEAD");
		else
			strings_add(&report->unfetchable, ref + strlen("refs/"));
	}
	strings_sort(&report->unfetched);
	strings_sort(&report->unfetchable);
	return 0;
}

static int describe_changes(const struct project *project, const struct changes *changes,
			    bool with_patch, struct project_report *report, struct error *err)
{
	changes_report_ignored(changes, report);
	for (const struct change *change = changes->items; change < changes->items + changes->count;
	     change++) {
		if (!change->is_listed || change->is_implied)
			continue;
		apply_report(report, &report->changes, change->path, &change->before,
			     &change->after, change->hazard);

		int fits = with_patch ? patch_can_hold(project, change) : 1;
		if (fits < 0)
			return fail(err, errno, "cannot read the host's '%s'", change->path);
		if (!fits)
			apply_report(report, &report->not_in_patch, change->path, &change->before,
				     &change->after, NULL);
	}
	return 0;
}

int review_diff(struct session *session, const struct choosing *choosing, program_reader *take,
		void *context, struct project_report *report, struct error *err)
{
	auto_project struct project project = PROJECT_CLOSED;
	auto_scratch struct scratch scratch = SCRATCH_CLOSED;
	auto_changes struct changes changes = { 0 };
	auto_fd int lock = -1;

	if (held_project_open(session, false, &lock, &project, err) < 0 ||
	    changes_find(&project, choosing, &changes, err) < 0 ||
	    describe_changes(&project, &changes, take, report, err) < 0 ||
	    describe_unfetched(&project, report, err) < 0)
		return -1;
	report->project = arena_copy_text(&report->arena, project.path);
	report->interrupted = apply_was_interrupted(&project);
	report->pull_interrupted = plan_is_stored(&project.baseline, PLAN_PULLING);
	if (!take)
		return 0;
	if (scratch_open(&session->store, &scratch, err) < 0)
		return -1;

	auto_free char *repository = xformat("%s/scratch/%s", session->store.path, scratch.name);
	if (patch_prepare(&project, &changes, repository, err) < 0)
		return -1;
	/* The reader may be a pager. The connection stays, and keeps the sandbox from expiring. */
	close_fd(&lock);
	return patch_print(&project, repository, take, context, err);
}

static int apply_chosen(struct project *project, const struct choosing *choosing, bool force,
			struct project_report *report, struct error *err)
{
	auto_changes struct changes changes = { 0 };
	bool has_recovered = report->applied.count > 0;

	/* The paths of an interrupted apply have nothing left to change. */
	if (changes_find(project, choosing, &changes, err) < 0)
		return has_recovered && err->code == ESRCH ? 0 : -1;
	changes_report_ignored(&changes, report);
	for (const struct change *change = changes.items; change < changes.items + changes.count;
	     change++)
		if (change->is_listed && !change->is_chosen && !change->is_implied)
			apply_report(report, change->is_refused ? &report->refused : &report->held,
				     change->path, &change->before, &change->after,
				     change->hazard ? change->hazard :
						      "something in it is held back");
	return apply_plan(project, &changes, force, report, err) < 0 ?
		       -1 :
		       apply_finish(project, report, err);
}

static int apply(struct session *session, struct project *project, const struct choosing *choosing,
		 bool force, struct project_report *report, struct error *err)
{
	int was_undoing = apply_finish(project, report, err);

	if (was_undoing < 0)
		return -1;
	if (choosing)
		return apply_chosen(project, choosing, force, report, err);
	if (was_undoing)
		return 0;
	report->applied.count = report->refused.count = 0; /* only the undoing was asked for */
	if (force && rescue_replaced(session, project, 0, err) < 0)
		return fail_advising(err, "nothing was undone");
	return apply_undo(project, force, report, err);
}

static int apply_locked(struct session *session, struct project *project,
			const struct choosing *choosing, bool force, struct project_report *report,
			struct error *err)
{
	auto_fd int locks = -1;

	if (plan_is_stored(&project->baseline, PLAN_PULLING))
		return fail(
			err, ERR_UNAVAILABLE,
			"a pull into '%s' was interrupted; finish it first, with 'cordon pull %s'",
			session->sandbox.name, session->sandbox.name);
	if (held_project_lock(session, project, &locks, err) < 0 ||
	    apply(session, project, choosing, force, report, err) < 0)
		return -1;
	held_project_trim(session, project);
	return 0;
}

int review_apply(struct session *session, const struct choosing *choosing, bool force,
		 struct project_report *report, struct error *err)
{
	auto_project struct project project = PROJECT_CLOSED;
	int lock = -1, result = held_project_open(session, choosing, &lock, &project, err);

	if (result == 0) {
		report->project = arena_copy_text(&report->arena, project.path);
		result = apply_locked(session, &project, choosing, force, report, err);
	}

	size_t count = report->applied.count;
	auto_free char *detail = xformat("%zu in %s", count, count ? project.path : "");
	if (count > 0)
		link_log(session, choosing ? "applied" : "undone", detail);
	session_release(session, &lock);
	return result;
}

#include "runtime/api/pull.h"

#include <errno.h>

#include "runtime/api/internal/held_project.h"
#include "runtime/api/internal/hold.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/internal/project_source.h"
#include "runtime/api/internal/pull_commits.h"
#include "runtime/api/internal/rescue.h"
#include "runtime/api/sandboxes.h"
#include "runtime/host/project/apply.h"
#include "runtime/host/project/plan.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/exclude.h"
#include "runtime/lib/files/worktree.h"

struct pulling {
	struct session *session;
	const struct choosing *choosing;
	bool force;
	struct project_report *report;
	struct project_source source;
	bool shares_commits;
	struct strings unpulled; /* the host's changes that the workspace still lacks */
};

static void pulling_free(struct pulling *pulling)
{
	project_source_free(&pulling->source);
	strings_free(&pulling->unpulled);
}

/* Commits go only to a sandbox that was given the repository, and that its policy would give it. */
static int may_share_commits(const struct project *project, const struct policy *policy,
			     struct error *err)
{
	const struct strings *excluded = project->pull->excluded;
	const struct knowns *manifest = &project->baseline.manifest;
	auto_worktree struct worktree worktree = { 0 };
	bool was_copied = false;

	for (size_t i = 0; i < manifest->count; i++)
		was_copied |= span_starts(span_of(manifest->items[i].path), ".git/");
	if (!was_copied || exclude_matches(excluded, ".git", ".git", true) ||
	    exclude_matches(excluded, ".git/objects", "objects", true))
		return 0;
	if (worktree_find(project->path, &worktree, err) < 0)
		return -1;
	if (!worktree.common)
		return 0;

	auto_free char *objects = path_clean(worktree.common, "objects");
	return !entries_covering(&policy->hide, objects);
}

/* Carries out the stored plan, if there is one, once the work that it replaces is safe. */
static int finish(struct pulling *pulling, struct project *project, struct error *err)
{
	if (!plan_is_stored(&project->baseline, PLAN_PULLING))
		return 0;
	if (rescue_replaced(pulling->session, project, 0, err) < 0)
		return fail_advising(err, "run the command again to finish it");
	return apply_finish(project, pulling->report, err);
}

static void note_unpulled(struct pulling *pulling, const struct changes *changes)
{
	const struct changed_paths *refused = &pulling->report->refused;

	for (const struct change *change = changes->items; change < changes->items + changes->count;
	     change++)
		if (!change->is_chosen && !change->is_implied && !change->ignored_from)
			strings_add(&pulling->unpulled, change->path);
	for (size_t i = 0; i < refused->count; i++)
		strings_add(&pulling->unpulled, refused->items[i].path);
}

static int pull_changes(struct pulling *pulling, struct project *project, struct error *err)
{
	struct project_report *report = pulling->report;
	auto_changes struct changes changes = { 0 };

	if (finish(pulling, project, err) < 0)
		return -1;
	report->refused.count = 0; /* what an interrupted plan cannot finish is planned anew */

	/* The paths of an interrupted pull have nothing left to change. */
	if (changes_find(project, pulling->choosing, &changes, err) < 0) {
		strings_add(&pulling->unpulled, ".");
		return report->applied.count > 0 && err->code == ESRCH ? 0 : -1;
	}
	changes_report_ignored(&changes, report);
	if (apply_plan(project, &changes, pulling->force, report, err) < 0 ||
	    finish(pulling, project, err) < 0)
		return -1;
	note_unpulled(pulling, &changes);
	held_project_trim(pulling->session, project);
	return 0;
}

/* The comparison has met every secret of the host's, and not only those that came in. */
static void mention_secrets(struct pulling *pulling)
{
	struct ignored_secrets *secrets = &pulling->source.secrets;
	const struct changed_paths *pulled = &pulling->report->applied;
	auto_strings struct strings met = secrets->found;

	secrets->found = (struct strings){ 0 };
	for (size_t i = 0; i < met.count; i++) {
		bool is_news = secrets->excludes;

		for (size_t j = 0; !is_news && j < pulled->count; j++)
			is_news = path_is_in(pulled->items[j].path, met.items[i]);
		if (is_news)
			strings_add(&secrets->found, met.items[i]);
	}
	project_source_mention_secrets(pulling->session, &pulling->source);
}

static int pull_files(struct pulling *pulling, int *ret_lock, struct error *err)
{
	static const struct source_advice advice = { "the project", "put the folder back",
						     "move it back" };
	struct session *session = pulling->session;
	struct project_source *source = &pulling->source;
	const struct pull_settings settings = { session->sandbox.name, &source->excluded,
						&source->avoided, &source->secrets };
	auto_project struct project project = PROJECT_CLOSED;
	auto_policy struct policy *policy = NULL;
	auto_fd int locks = -1;

	if (held_project_open(session, true, ret_lock, &project, err) < 0 ||
	    held_project_lock(session, &project, &locks, err) < 0 ||
	    session_read_policy(session, &policy, err) < 0 ||
	    project_source_find(source, session, project.path, policy, advice, err) < 0)
		return -1;
	if (apply_was_interrupted(&project))
		return fail(err, ERR_UNAVAILABLE,
			    "an apply from '%s' was interrupted; finish it first, with 'cordon "
			    "apply %s'",
			    session->sandbox.name, session->sandbox.name);
	pulling->report->project = arena_copy_text(&pulling->report->arena, project.path);
	project.pull = &settings;

	int shares = may_share_commits(&project, policy, err);
	pulling->shares_commits = shares > 0;
	return shares < 0 ? -1 : pull_changes(pulling, &project, err);
}

int pull_project(struct session *session, const struct choosing *choosing, bool force,
		 struct project_report *report, struct error *err)
{
	cleanup_with(pulling_free) struct pulling pulling = { session, choosing, force, report };
	int lock = -1, result = pull_files(&pulling, &lock, err);

	session_release(session, &lock);
	report->commits.result = "none";
	if (result == 0)
		mention_secrets(&pulling);
	if (result == 0 && pulling.shares_commits)
		pull_commits(session, &pulling.unpulled, report);
	if (result == 0 || report->applied.count > 0) {
		auto_free char *detail = xformat("%zu from %s, commits: %s", report->applied.count,
						 report->project, report->commits.result);

		link_log(session, "pulled", detail);
	}
	return result;
}

/*
 * All that an apply will write, and all that it will replace, goes into the pack first, and then a
 * plan is stored. Only then is the target touched, a whole file at a time. Carrying out a plan
 * twice does no harm, so one that was interrupted is simply carried out again. A plan with its two
 * ends exchanged is its undoing.
 *
 * A pull is an apply with the two sides exchanged, whose plan is not kept afterwards.
 */
#include "runtime/host/project/apply.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/host/project/fetched.h"
#include "runtime/host/project/history.h"
#include "runtime/host/project/merge.h"
#include "runtime/host/project/target.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/files/atomic_file.h"
#include "runtime/lib/files/walk.h"
#include "runtime/lib/wire/layout.h"

/* One pass through a plan, forwards or to undo it. */
struct run {
	struct project *project;
	bool backwards, force;
	struct project_report *report;
	struct knowns left; /* the steps that were refused */
	int shortage;       /* an errno value, once one has cut the work short */
};

static const char changed_on_host[] = "it has changed on the host too";
static const char changed_in_sandbox[] = "it has changed in the sandbox too";

static const char *changed_there(const struct project *project)
{
	return project->pull ? changed_in_sandbox : changed_on_host;
}

void apply_report(struct project_report *report, struct changed_paths *list, const char *path,
		  const struct version *before, const struct version *after, const char *reason)
{
	struct arena *arena = &report->arena;
	auto_free char *shown =
		xformat("%s%s", path, S_ISDIR(after->mode ? after->mode : before->mode) ? "/" : "");

	*list_append(arena, list) =
		(struct changed_path){ arena_copy_text(arena, shown), change_name(before, after),
				       reason ? arena_copy_text(arena, reason) : NULL,
				       reason == changed_on_host || reason == changed_in_sandbox };
}

static bool must_clear(const struct version *from, const struct version *to)
{
	return from->mode && (!to->mode || S_ISDIR(from->mode) != S_ISDIR(to->mode));
}

/* Returns 1 if the target has either version at `path`, 0 if it has neither, or -1. */
static int target_has_either(const struct project *project, const char *path,
			     const struct version *a, const struct version *b)
{
	int has = target_matches(project, path, a);

	return has == 0 && b ? target_matches(project, path, b) : has;
}

/* It is called to clear the place, and again to fill it. Returns why it is refused, or NULL. */
static const char *take_step(struct run *run, const struct known *step, bool clearing)
{
	const struct version *from = &step[run->backwards ? NEW : OLD].version,
			     *to = &step[run->backwards ? OLD : NEW].version, nothing = { 0 };
	const struct project *project = run->project;
	bool clears = must_clear(from, to);

	if (run->shortage || (clearing ? !clears : !to->mode))
		return NULL;

	int result = target_matches(project, step->path, to);
	if (result > 0)
		return NULL;
	if (result == 0)
		result = run->force ? 1 :
				      target_has_either(project, step->path, from,
							clears ? &nothing : NULL);
	if (result == 0)
		return changed_there(project);
	if (result > 0)
		result = clearing ? target_remove(project, step->path) :
				    target_put(project, step->path, to);
	/* What the target has put into a folder keeps it there. */
	if (result == 0 || (errno == ENOTEMPTY && !to->mode))
		return NULL;
	run->shortage = is_shortage(errno) ? errno : 0;
	if (errno != ELOOP && errno != ENOTDIR)
		return strerror(errno);
	return project->pull ? "the sandbox has a file or link where its folder should be" :
			       "the host has a file or link where its folder should be";
}

static int run_plan(struct run *run, const struct knowns *plan, struct error *err)
{
	size_t count = plan->count / STEP;
	auto_free const char **refusals = xcalloc(count + 1, sizeof(*refusals));

	for (size_t i = count; i-- > 0;)
		refusals[i] = take_step(run, &plan->items[STEP * i], true);
	for (size_t i = 0; i < count; i++) {
		const struct known *step = &plan->items[STEP * i];
		const char *refusal = refusals[i] ? refusals[i] : take_step(run, step, false);
		const struct version *from = &step[run->backwards ? AGREED : BASE].version,
				     *to = &step[run->backwards ? BASE : AGREED].version;

		if (run->shortage)
			return fail(err, run->shortage, "cannot write to '%s'",
				    run->project->pull ? SANDBOX_WORKSPACE : run->project->path);

		struct changed_paths *list =
			refusal ? &run->report->refused : &run->report->applied;
		apply_report(run->report, list, step->path, from, to, refusal);
		list->items[list->count - 1].merged =
			!refusal && !run->backwards && step_is_merge(step);
		if (!refusal)
			baseline_set(&run->project->baseline, step->path, *to);
		for (int j = 0; refusal && j < STEP; j++)
			knowns_add(&run->left, step->path, step[j].version, step[j].stamp);
	}
	return baseline_save(&run->project->baseline, err);
}

/* The name of the last apply's plan, or with `ahead` 1 of the next. */
static struct short_text undo_name(const struct project *project, unsigned ahead)
{
	return history_plan_name(history_find(&project->baseline).last + ahead);
}

/* The name of a plan that runs forwards, while it does. */
static const char *plan_name(const struct project *project)
{
	return project->pull ? PLAN_PULLING : PLAN_APPLYING;
}

static int run_stored_plan(struct project *project, bool backwards, bool force,
			   struct project_report *report, struct error *err)
{
	struct run run = { project, backwards, force, report };
	const char *name = backwards ? PLAN_UNDOING : plan_name(project);
	int folder = project->baseline.folder;
	auto_knowns struct knowns plan = { 0 };
	int result = plan_read(&project->baseline, name, &plan, err) < 0 ?
			     -1 :
			     run_plan(&run, &plan, err);
	bool is_spent = project->pull || run.left.count == (backwards ? 0 : plan.count);

	if (result == 0 && backwards && !is_spent) /* what could not be undone can be tried again */
		result = plan_write(&project->baseline, name, &run.left, err);
	knowns_free(&run.left);
	if (result < 0)
		return fail_advising(err, "run the command again to finish it");
	if ((is_spent ? unlinkat(folder, name, 0) :
			renameat(folder, name, folder, undo_name(project, 1).text)) < 0)
		return fail(err, errno, "cannot put away the project's '%s'", name);
	return 0;
}

bool apply_was_interrupted(const struct project *project)
{
	return plan_is_stored(&project->baseline, PLAN_APPLYING) ||
	       plan_is_stored(&project->baseline, PLAN_UNDOING);
}

int apply_finish(struct project *project, struct project_report *report, struct error *err)
{
	bool backwards = !project->pull && plan_is_stored(&project->baseline, PLAN_UNDOING);

	if (!backwards && !plan_is_stored(&project->baseline, plan_name(project)))
		return 0;
	return run_stored_plan(project, backwards, false, report, err) < 0 ? -1 : backwards;
}

/* The source chooses whether a file is executable, and no more of its mode than a new file's. */
static uint64_t mode_for_target(uint64_t wanted, uint64_t old, mode_t allowed)
{
	if (!S_ISREG(wanted) || !S_ISREG(old))
		return wanted & (S_IFMT | allowed);
	if (modes_agree(old, wanted))
		return old;
	return wanted & S_IXUSR ? old | (old & (S_IRUSR | S_IRGRP | S_IROTH)) >> 2 :
				  old & ~(uint64_t)(S_IXUSR | S_IXGRP | S_IXOTH);
}

static int cannot_keep(const struct change *change, struct error *err)
{
	return fail(err, errno, "cannot keep both versions of '%s'", change->path);
}

/* For a file that both sides have changed. Fills in OLD and NEW, and returns as merge_versions. */
static int plan_merge(struct project *project, const struct change *change,
		      struct version *versions, struct error *err)
{
	int side = project_target_side(project);
	auto_fd int file = open_beneath(side, change->path, OPEN_UNTRUSTED);
	struct stat status;

	/* This only spares the packing of a file that cannot be merged anyway. */
	if (file < 0 || fstat(file, &status) < 0)
		return fail_if_shortage(-1, change->path, err);
	if (!S_ISREG(versions[BASE].mode) || status.st_size > PACKED_FILE_MAX)
		return 0;
	if (version_pack(&project->baseline, side, change->path, &versions[OLD]) < 0)
		return cannot_keep(change, err);

	int is_merged = merge_versions(project, &versions[BASE], &versions[OLD], &versions[AGREED],
				       &versions[NEW], err);
	return is_merged < 0 ? fail_within(err, "cannot merge '%s'", change->path) : is_merged;
}

/* For a file that is replaced whole. Fills in OLD and NEW. Returns 1, or -1. */
static int plan_replacement(struct project *project, const struct change *change,
			    struct version *versions, struct error *err)
{
	if (version_pack(&project->baseline, project_target_side(project), change->path,
			 &versions[OLD]) < 0)
		return cannot_keep(change, err);

	int is_original = versions[BASE].offset == NOT_PACKED ?
				  target_matches(project, change->path, &change->before) :
				  0;
	if (is_original < 0)
		return cannot_keep(change, err);
	if (is_original)
		versions[BASE] = versions[OLD];
	versions[NEW] = versions[AGREED];
	return 1;
}

/* Adds a step to the plan and returns 1, or returns 0 if the change is refused. */
static int plan_step(struct project *project, const struct change *change, bool force,
		     mode_t allowed, struct knowns *plan, struct error *err)
{
	struct version versions[STEP] = { change->before };

	if (change->after.mode && version_pack(&project->baseline, project_source_side(project),
					       change->path, &versions[AGREED]) < 0)
		return cannot_keep(change, err);

	int replaces = force ? 1 :
			       target_has_either(project, change->path, &change->before,
						 &versions[AGREED]);
	if (replaces == 0 && project->pull) {
		int has_advanced =
			fetched_advance_base(project, change->path, &versions[BASE], err);

		if (has_advanced < 0)
			return -1;
		replaces =
			has_advanced ? target_matches(project, change->path, &versions[BASE]) : 0;
	}
	if (replaces < 0)
		return cannot_keep(change, err);

	int is_planned = (replaces ? plan_replacement : plan_merge)(project, change, versions, err);
	if (is_planned <= 0)
		return is_planned;
	versions[NEW].mode = mode_for_target(versions[NEW].mode, versions[OLD].mode, allowed);
	versions[AGREED].mode = mode_for_target(versions[AGREED].mode, versions[OLD].mode, allowed);
	for (int i = 0; i < STEP; i++)
		knowns_add(plan, change->path, versions[i], (struct stamp){ 0 });
	return 1;
}

static int store_plan(struct project *project, const struct changes *changes, bool force,
		      struct project_report *report, struct error *err)
{
	auto_knowns struct knowns plan = { 0 };
	int allowed = allowed_permissions();

	if (allowed < 0)
		return fail(err, errno, "cannot read the umask");
	for (const struct change *change = changes->items; change < changes->items + changes->count;
	     change++) {
		uint64_t packed = project->baseline.pack_size;
		int is_planned = change->is_chosen ? plan_step(project, change, force,
							       (mode_t)allowed, &plan, err) :
						     1;

		if (is_planned < 0)
			return -1;
		if (is_planned)
			continue;
		baseline_cut_pack(&project->baseline, packed);
		apply_report(report, &report->refused, change->path, &change->before,
			     &change->after, changed_there(project));
	}
	if (plan.count == 0)
		return 0;
	if (fdatasync(project->baseline.pack) < 0)
		return fail(err, errno, "cannot keep the files that would be replaced");
	return plan_write(&project->baseline, plan_name(project), &plan, err);
}

int apply_plan(struct project *project, const struct changes *changes, bool force,
	       struct project_report *report, struct error *err)
{
	uint64_t packed = project->baseline.pack_size;

	if (store_plan(project, changes, force, report, err) == 0 ||
	    plan_is_stored(&project->baseline, plan_name(project)))
		return 0;
	baseline_cut_pack(&project->baseline, packed);
	return fail_advising(err, "nothing was %s", project->pull ? "pulled" : "applied");
}

int apply_undo(struct project *project, bool force, struct project_report *report,
	       struct error *err)
{
	int folder = project->baseline.folder;

	if (renameat(folder, undo_name(project, 0).text, folder, PLAN_UNDOING) < 0)
		return errno == ENOENT ? fail(err, ERR_NOT_FOUND, "there is no apply to undo") :
					 fail(err, errno, "cannot take up the last apply");
	return run_stored_plan(project, true, force, report, err);
}

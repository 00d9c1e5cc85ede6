/*
 * All that an apply will write, and all that it will replace, goes into the pack first, and then a
 * plan is stored. Only then is the host touched, a whole file at a time. Carrying out a plan twice
 * does no harm, so one that was interrupted is simply carried out again. A plan with its two ends
 * exchanged is its undoing.
 */
#include "runtime/host/project/apply.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/host/project/history.h"
#include "runtime/host/project/host.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/files/atomic_file.h"

/* One pass through a plan, forwards or to undo it. */
struct run {
	struct project *project;
	bool backwards, force;
	struct project_report *report;
	struct knowns left; /* the steps that were refused */
	int shortage;       /* an errno value, once one has cut the work short */
};

static const char changed_there[] = "it has changed on the host too";

void apply_report(struct project_report *report, struct changed_paths *list, const char *path,
		  const struct version *before, const struct version *after, const char *reason)
{
	struct arena *arena = &report->arena;
	auto_free char *shown =
		xformat("%s%s", path, S_ISDIR(after->mode ? after->mode : before->mode) ? "/" : "");

	*list_append(arena, list) =
		(struct changed_path){ arena_copy_text(arena, shown), change_name(before, after),
				       reason ? arena_copy_text(arena, reason) : NULL,
				       reason == changed_there };
}

static bool must_clear(const struct version *from, const struct version *to)
{
	return from->mode && (!to->mode || S_ISDIR(from->mode) != S_ISDIR(to->mode));
}

/* Returns 1 if the host has either version at `path`, 0 if it has neither, or -1. */
static int host_has_either(const struct project *project, const char *path, const struct version *a,
			   const struct version *b)
{
	int has = host_matches(project, path, a);

	return has == 0 && b ? host_matches(project, path, b) : has;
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

	int result = host_matches(project, step->path, to);
	if (result > 0)
		return NULL;
	if (result == 0)
		result = run->force ? 1 :
				      host_has_either(project, step->path, from,
						      clears ? &nothing : NULL);
	if (result == 0)
		return changed_there;
	if (result > 0)
		result = clearing ? host_remove(project, step->path) :
				    host_put(project, step->path, to);
	/* What the host has put into a folder keeps it there. */
	if (result == 0 || (errno == ENOTEMPTY && !to->mode))
		return NULL;
	run->shortage = is_shortage(errno) ? errno : 0;
	return errno == ELOOP || errno == ENOTDIR ?
		       "the host has a file or link where its folder should be" :
		       strerror(errno);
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
		const struct version *from = &step[run->backwards ? NEW : BASE].version,
				     *to = &step[run->backwards ? BASE : NEW].version;

		if (run->shortage)
			return fail(err, run->shortage, "cannot write to '%s'", run->project->path);
		apply_report(run->report, refusal ? &run->report->refused : &run->report->applied,
			     step->path, from, to, refusal);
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

static int run_stored_plan(struct project *project, bool backwards, bool force,
			   struct project_report *report, struct error *err)
{
	struct run run = { project, backwards, force, report };
	const char *name = backwards ? "undoing" : "applying";
	int folder = project->baseline.folder;
	auto_knowns struct knowns plan = { 0 };
	int result = knowns_read(folder, name, &plan, err) < 0 ? -1 : run_plan(&run, &plan, err);
	bool is_spent = run.left.count == (backwards ? 0 : plan.count);

	if (result == 0 && backwards && !is_spent) /* what could not be undone can be tried again */
		result = knowns_write(folder, name, &run.left, err);
	knowns_free(&run.left);
	if (result < 0)
		return fail_advising(err, "run the command again to finish it");
	if ((is_spent ? unlinkat(folder, name, 0) :
			renameat(folder, name, folder, undo_name(project, 1).text)) < 0)
		return fail(err, errno, "cannot put away the project's '%s'", name);
	return 0;
}

static bool is_stored(const struct project *project, const char *name)
{
	return faccessat(project->baseline.folder, name, F_OK, 0) == 0;
}

bool apply_was_interrupted(const struct project *project)
{
	return is_stored(project, "applying") || is_stored(project, "undoing");
}

int apply_recover(struct project *project, struct project_report *report, struct error *err)
{
	bool backwards = is_stored(project, "undoing");

	if (!apply_was_interrupted(project))
		return 0;
	return run_stored_plan(project, backwards, false, report, err) < 0 ? -1 : backwards;
}

/* The workload chooses whether a file is executable, and no more of its mode than a new file's. */
static uint64_t mode_for_host(uint64_t wanted, uint64_t old, mode_t allowed)
{
	if (!S_ISREG(wanted) || !S_ISREG(old))
		return wanted & (S_IFMT | allowed);
	if (modes_agree(old, wanted))
		return old;
	return wanted & S_IXUSR ? old | (old & (S_IRUSR | S_IRGRP | S_IROTH)) >> 2 :
				  old & ~(uint64_t)(S_IXUSR | S_IXGRP | S_IXOTH);
}

static int plan_step(struct project *project, const struct change *change, bool force,
		     mode_t allowed, struct knowns *plan, struct project_report *report)
{
	struct version versions[STEP] = { change->before };

	if (change->after.mode &&
	    version_pack(&project->baseline, project->workspace, change->path, &versions[NEW]) < 0)
		return -1;
	int has =
		force ? 1 : host_has_either(project, change->path, &change->before, &versions[NEW]);
	if (has == 0)
		apply_report(report, &report->refused, change->path, &change->before,
			     &change->after, changed_there);
	if (has <= 0)
		return has;
	if (version_pack(&project->baseline, project->host, change->path, &versions[OLD]) < 0)
		return -1;
	has = versions[BASE].offset == NOT_PACKED ?
		      host_matches(project, change->path, &change->before) :
		      0;
	if (has < 0)
		return -1;
	if (has)
		versions[BASE] = versions[OLD];
	versions[NEW].mode = mode_for_host(versions[NEW].mode, versions[OLD].mode, allowed);
	for (int i = 0; i < STEP; i++)
		knowns_add(plan, change->path, versions[i], (struct stamp){ 0 });
	return 0;
}

static int store_plan(struct project *project, const struct changes *changes, bool force,
		      struct project_report *report, struct error *err)
{
	auto_knowns struct knowns plan = { 0 };
	int allowed = allowed_permissions();

	if (allowed < 0)
		return fail(err, errno, "cannot read the umask");
	for (const struct change *change = changes->items; change < changes->items + changes->count;
	     change++)
		if (change->is_chosen &&
		    plan_step(project, change, force, (mode_t)allowed, &plan, report) < 0)
			return fail(err, errno, "cannot keep both versions of '%s'", change->path);
	if (plan.count == 0)
		return 0;
	if (fdatasync(project->baseline.pack) < 0)
		return fail(err, errno, "cannot keep the files that would be replaced");
	return knowns_write(project->baseline.folder, "applying", &plan, err);
}

int apply_changes(struct project *project, const struct changes *changes, bool force,
		  struct project_report *report, struct error *err)
{
	uint64_t packed = project->baseline.pack_size;
	int result = store_plan(project, changes, force, report, err);

	if (is_stored(project, "applying"))
		return run_stored_plan(project, false, false, report, err);
	if (ftruncate(project->baseline.pack, (off_t)packed) == 0)
		project->baseline.pack_size = packed;
	return result < 0 ? fail_advising(err, "nothing was applied") : 0;
}

int apply_undo(struct project *project, bool force, struct project_report *report,
	       struct error *err)
{
	int folder = project->baseline.folder;

	if (renameat(folder, undo_name(project, 0).text, folder, "undoing") < 0)
		return errno == ENOENT ? fail(err, ERR_NOT_FOUND, "there is no apply to undo") :
					 fail(err, errno, "cannot take up the last apply");
	return run_stored_plan(project, true, force, report, err);
}

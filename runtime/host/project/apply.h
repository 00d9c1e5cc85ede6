/* Writing one side's changes of a project to the other, and taking an apply back. */
#pragma once

#include "runtime/host/project/changes.h"

/*
 * Each of these adds to the report's `applied` and `refused`. A file that both sides have changed
 * is merged, or else refused, which is no failure of the call. With `force` it is replaced.
 */

/* Stores the plan for the chosen changes, unless there is nothing to do. It changes neither side.
 */
int apply_plan(struct project *project, const struct changes *changes, bool force,
	       struct project_report *report, struct error *err);

/* Carries out the stored plan, new or interrupted. Returns 1 if that was an undoing, else 0. */
int apply_finish(struct project *project, struct project_report *report, struct error *err);

/* Takes back the last apply that has not been taken back yet. */
int apply_undo(struct project *project, bool force, struct project_report *report,
	       struct error *err);

/* Whether an apply or its undoing is still to be finished. */
bool apply_was_interrupted(const struct project *project);

/* Adds a change to `list`, which is one of the report's. */
void apply_report(struct project_report *report, struct changed_paths *list, const char *path,
		  const struct version *before, const struct version *after, const char *reason);

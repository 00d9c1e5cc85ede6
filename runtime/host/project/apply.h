/* Writing a project's changes back to the host, and taking that back. */
#pragma once

#include "runtime/host/project/changes.h"

/*
 * Each of these adds to the report's `applied` and `refused`. A file that is refused is no failure
 * of the call. With `force`, a file that has changed on the host is replaced all the same.
 */

/* Finishes what was interrupted. Returns 1 if that was an undoing, else 0. */
int apply_recover(struct project *project, struct project_report *report, struct error *err);

int apply_changes(struct project *project, const struct changes *changes, bool force,
		  struct project_report *report, struct error *err);

/* Takes back the last apply that has not been taken back yet. */
int apply_undo(struct project *project, bool force, struct project_report *report,
	       struct error *err);

/* Whether apply_recover has something to do. */
bool apply_was_interrupted(const struct project *project);

/* Adds a change to `list`, which is one of the report's. */
void apply_report(struct project_report *report, struct changed_paths *list, const char *path,
		  const struct version *before, const struct version *after, const char *reason);

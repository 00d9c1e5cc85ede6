/* The steps that diff, apply and pull have in common, on the project of a sandbox that they hold.
 */
#pragma once

#include "runtime/api/session.h"
#include "runtime/host/project/project.h"

/* As session_hold, and opens the project. */
int held_project_open(struct session *session, bool still, int *ret_lock, struct project *project,
		      struct error *err);

/* As project_lock. It fails if the host's folder has gone. */
int held_project_lock(struct session *session, const struct project *project, int *ret_locks,
		      struct error *err);

/* Drops the applies that the history has no room for, and what the pack no longer needs. */
void held_project_trim(struct session *session, struct project *project);

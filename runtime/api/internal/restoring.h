/*
 * The last step of a restore. The sandbox's restoring/ holds a whole copy of a snapshot, whose
 * parts are moved into place. Work in the old workspace is then saved, unless restoring/discard
 * exists. Whoever next uses the sandbox finishes a restore that was killed.
 */
#pragma once

#include "runtime/api/session.h"

/* Forks, if there is a restore to finish. The caller holds LOCK_CHANGE. */
int restoring_finish(struct session *session, struct error *err);

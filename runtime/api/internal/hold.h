/* Keeping others from a sandbox while its files are copied, compared or replaced. */
#pragma once

#include "runtime/api/session.h"

/*
 * Takes LOCK_CHANGE for work on the sandbox's files. With `still`, nothing in the sandbox runs
 * until session_release, or the death of this process.
 */
int session_hold(struct session *session, bool still, int *ret_lock, struct error *err);
void session_release(struct session *session, int *lock);

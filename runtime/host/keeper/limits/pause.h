/*
 * Making a sandbox stand still: paused, by its user or at the end of its lifetime, or held for a
 * moment while its files are copied. A cgroup's freezer does it where there is one. Elsewhere init
 * sends SIGSTOP, and later SIGCONT to all but those that were stopped already.
 */
#pragma once

#include "runtime/host/keeper/limits/limits.h"

bool pause_is_on(const struct limiter *limiter);

/* With true, the callback `settled` follows once the sandbox stands still. */
void pause_set(struct limiter *limiter, bool paused, const char *why);
void pause_hold(struct limiter *limiter, bool held);

/* init has answered MSG_THAW. */
void pause_hear_thawed(struct limiter *limiter);

/* Resumes the sandbox if it is paused, and starts its lifetime anew. */
void pause_end(struct limiter *limiter);
void pause_renew_lifetime(struct limiter *limiter);

/* Call when a client has gone: a lifetime that ended meanwhile may take effect now. */
void pause_review_lifetime(struct limiter *limiter);

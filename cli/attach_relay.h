/*
 * Carries keys to a job's terminal, and its output to the user's. It starts by playing back the
 * scrollback, and ends by switching off the modes that the job has switched on.
 */
#pragma once

#include "runtime/api/jobs.h"

struct attach_options {
	bool raw;        /* pass every escape sequence of the live output */
	char detach_key; /* the character that detaches when typed with Ctrl, or 0 */
};

/* Returns when the job has ended or the user has left: the signal that asked for that, or 0. */
int attach_relay(struct session *session, struct job *job, const struct attachment *attachment,
		 const struct attach_options *options);

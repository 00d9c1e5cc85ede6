/* Joining the user's terminal to a job's, for attach and agent. */
#pragma once

#include "cli/command.h"
#include "runtime/api/jobs.h"

#define ATTACH_OPTIONS (TAKES(RAW) | TAKES(DETACH_KEY))

/* Returns MISUSED if --detach-key names no key. */
int attach_check_options(const struct arguments *arguments, struct error *err);

/*
 * Returns when the job ends, with its exit code and a word on the project's changes, or with 0 when
 * the user detaches.
 */
int attach_stay(const struct arguments *arguments, struct session *session, struct job *job,
		struct attachment *attachment, struct error *err);

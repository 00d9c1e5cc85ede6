/* The output of a command that has no caller. The keeper reads it, into a spool. */
#pragma once

#include "runtime/host/store/spool.h"
#include "runtime/lib/base/loop.h"
#include "runtime/lib/wire/message.h"

enum { DETACHED_MAX = 64 }; /* that run at once in a sandbox */

struct detached {
	struct spool spool;
	struct event *outputs[SPOOL_OUTPUTS];
};

/* Takes the streams of MSG_STARTED. The command finds its input at an end. */
void detached_take_streams(struct detached *job, struct event_base *loop, struct message *started);

/* Keeps what has been written so far and then `outcome`, and frees the job. */
void detached_finish(struct detached *job, const json_t *outcome);

/* Output that no caller reads. A job's is kept in a spool, and any other is dropped. */
#pragma once

#include "runtime/host/store/spool.h"
#include "runtime/lib/base/loop.h"
#include "runtime/lib/wire/message.h"

struct job_output {
	struct spool spool;
	struct event *outputs[SPOOL_OUTPUTS];
};

/* Takes the streams of MSG_STARTED. The command finds its input at an end. */
void job_output_take_streams(struct job_output *job, struct event_base *loop,
			     struct message *started);

/* Keeps what has been written so far and then `outcome`, and frees `job`. */
void job_output_finish(struct job_output *job, const json_t *outcome);

/* Takes `fd`, and reads it until its last writer has closed it, so that they can live on. */
void output_drain(struct event_base *loop, int fd);

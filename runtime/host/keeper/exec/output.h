/*
 * The streams that no caller carries. A job's output is kept in a spool, and any other is dropped.
 *
 * Clients that watch a job read the spool for themselves, and are only told when it has grown. So
 * one that stalls misses output, and holds up nobody. A job's terminal lives here, and outlasts the
 * clients that attach to it.
 */
#pragma once

#include "runtime/host/store/spool.h"
#include "runtime/lib/base/loop.h"
#include "runtime/lib/wire/channel.h"

struct job_output;

/* Makes the spool, and writes `record` into it. */
int job_output_new(int sandbox_folder, const json_t *record, bool has_terminal,
		   struct job_output **ret_job, struct error *err);

uint32_t job_output_id(const struct job_output *job);
bool job_output_has_terminal(const struct job_output *job);

/* Takes the streams of MSG_STARTED. Without a terminal, the command finds its input at an end. */
void job_output_take_streams(struct job_output *job, struct event_base *loop,
			     struct message *started);

/* Sends MSG_WATCHING, or MSG_ERROR. A client that `attaches` is given the job's terminal too. */
void job_output_add_watcher(struct job_output *job, struct channel *client, bool attaches);
void job_output_drop_watcher(struct job_output *job, const struct channel *client);
bool job_output_has_watcher(const struct job_output *job, const struct channel *client);

/* Keeps what has been written so far and then `outcome`, and frees `job`. */
void job_output_finish(struct job_output *job, const json_t *outcome);

/* Takes `fd`, and reads it until its last writer has closed it, so that they can live on. */
void output_drain(struct event_base *loop, int fd);

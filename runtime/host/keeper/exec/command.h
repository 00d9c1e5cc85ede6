/*
 * The commands of a sandbox, each from a client's request to its exit: its timeout, its denials and
 * its record. A `caller` is the connection of a client, which waits for one command at a time. A
 * job is a command that is detached from its caller.
 */
#pragma once

#include "runtime/host/keeper/net/net.h"

enum { DENIALS_MAX = 16 }; /* distinct ones reported with a command; the journal has all */
enum { JOBS_MAX = 64 };    /* that run at once */

struct commands;

struct commands *commands_new(struct keeper *keeper, struct limiter *limiter, struct net *net)
	never_null;

/* Call before init has its plan. */
void commands_note_files(struct commands *all);

size_t commands_count(const struct commands *all);

/* MSG_EXEC, MSG_SIGNAL and MSG_SIGNAL_JOB */
int commands_start(struct commands *all, struct channel *caller, struct message *request,
		   struct error *err);
void commands_signal(struct commands *all, const struct channel *caller, struct message *request);
int commands_signal_job(struct commands *all, struct message *request, struct error *err);

/* MSG_WATCH. Returns false, and does not answer, if the job has ended. */
bool commands_watch_job(struct commands *all, struct channel *client, struct message *request);

/* Whether it waits for a command, or watches a job. */
bool commands_have_caller(const struct commands *all, const struct channel *caller);

/* Whether a job on a terminal is running. */
bool commands_have_terminal(const struct commands *all);

/* The caller has gone, so its command's session goes too. */
void commands_abandon(struct commands *all, const struct channel *caller);

void commands_hear_init(struct commands *all, struct message *message);
void commands_add_denial(struct commands *all, const struct note *note);
void commands_add_refusal(struct commands *all, uint32_t id, int call);

/* Timeouts do not count while the sandbox stands still. */
void commands_stop_clocks(struct commands *all, bool stopped);

/* Reports those that have exited, and were waiting for disk_settle. */
void commands_finish_ended(struct commands *all);

/* The sandbox is stopping. */
void commands_end_all(struct commands *all);

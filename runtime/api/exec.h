/* Running a command in a sandbox, and carrying its streams yourself. capture.h does that for you.
 */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/wire/journal_record.h"
#include "runtime/lib/wire/spawn.h"

struct exec_request {
	struct spawn spawn;
	uint64_t timeout_ms; /* 0 for none, or NO_TIMEOUT_GIVEN */
	struct strings variables;
};

void exec_request_free(struct exec_request *request);
#define auto_exec_request cleanup_with(exec_request_free)

/* The outer ends of a command's streams; -1 where there is none. */
struct streams {
	int fds[3];
};

#define STREAMS_CLOSED             \
	{                          \
		{                  \
			-1, -1, -1 \
		}                  \
	}

void streams_close(struct streams *streams);
#define auto_streams cleanup_with(streams_close)

struct exec_result {
	int exit_code;
	uint64_t timed_out_after; /* milliseconds, or 0 */
	struct error failure;     /* why it never ran or was cut short; else its text is empty */
	struct journal_records denials;
	char limit[16]; /* the key of one that it met, or "" */
	struct error limit_words;
	struct error hint; /* how else the sandbox got in its way, if it did */
	bool interrupted;  /* by Ctrl-C at the caller's terminal */
};

void exec_result_free(struct exec_result *result);
#define auto_exec_result cleanup_with(exec_result_free)

/* Starts the sandbox if need be. The command lasts no longer than the session's connection. */
int exec_start(struct session *session, const struct exec_request *request, struct streams *streams,
	       struct error *err);

/* The same for one that outlasts the connection. Only its streams tell of its end. */
int exec_hand_over(struct session *session, const struct exec_request *request,
		   struct streams *streams, struct error *err);

/* Starts it as a job, which outlasts the connection; see jobs.h. */
int exec_detach(struct session *session, const struct exec_request *request, uint32_t *ret_id,
		struct error *err);

/* With `must_end`, the command's session is killed if it has not ended soon after. */
void exec_signal(const struct session *session, int signal, bool must_end);

/* For poll: it is readable once exec_wait would not block. */
int exec_end_descriptor(const struct session *session);

int exec_wait(struct session *session, struct exec_result *result, struct error *err);

/* Hands outputs that background processes still hold to the keeper, which drops what they write. */
void exec_leave_outputs(const struct session *session, struct streams *streams);

/* Reading a sandbox's journal, and following it as it grows. This starts and resumes nothing. */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/journal_record.h"

struct log_filter {
	struct short_text since; /* a clock_stamp, or "" */
	const char *sandbox;     /* or NULL for any */
	bool denied_only;
	bool without_traffic, without_actions; /* a marker of lost records passes both */
	uint64_t last; /* how many of the records so far; all that come later are given */
};

#define LOG_EVERYTHING ((struct log_filter){ .last = UINT64_MAX })

struct log_reader;

/* It reads the sandbox that the session holds now, and may outlive the session. */
int logs_open(const struct session *session, struct log_filter filter,
	      struct log_reader **ret_reader, struct error *err);

/* Every sandbox's, in order of time. `last` counts for each. */
int logs_open_all(struct session *session, struct log_filter filter, struct log_reader **ret_reader,
		  struct error *err);

/* A file that [audit] has written. */
int logs_open_file(const char *path, struct log_filter filter, struct log_reader **ret_reader,
		   struct error *err);

void logs_close(struct log_reader **variable);
#define auto_log_reader cleanup_with(logs_close)

/* Returns 1 and replaces *record, or 0 if there is no further record yet. */
int logs_next(struct log_reader *reader, struct journal_record *record, struct error *err);

/* Of a file: whether any record so far was of that sandbox, selected or not. */
bool logs_have_named(const struct log_reader *reader, const char *sandbox);

/*
 * Waits a moment for more, or for a standing sandbox to be made. Returns 1, or 0 once the sandbox
 * is deleted and all has been read, or the descriptor `client` has hung up.
 */
int logs_wait(struct session *session, struct log_reader *reader, int client, struct error *err);

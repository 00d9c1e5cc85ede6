/*
 * A sandbox's journal: one JSON object a line, in printable ASCII. It has two streams, each bounded
 * by itself, so a workload that floods the network stream cannot push out what its user did.
 */
#pragma once

#include "runtime/lib/base/json.h"

enum journal_stream { JOURNAL_ACTIONS, JOURNAL_NETWORK, JOURNAL_STREAMS };

/* A stream keeps its current file and the one before. */
enum { JOURNAL_FILE_MAX = 4 << 20 };

struct journal {
	int folder; /* borrowed */
	enum journal_stream stream;
	int file;
	size_t size;
	struct buffer unwritten;
};

#define JOURNAL_WRITER(sandbox_folder, which) ((struct journal){ sandbox_folder, which, -1 })

/* A record with its time and kind; `event` may be NULL. */
json_t *journal_record(const char *kind, const char *event) never_null;

json_t *journal_policy_change(const char *change) never_null;
json_t *journal_lifecycle(const char *event, const char *detail) never_null;

/* Both take the record. A disk too full for it loses the record and nothing else. */
void journal_append(struct journal *journal, json_t *record);
void journal_append_once(int folder, json_t *record); /* an action, while no keeper runs */

/* For many records at once: writes the lines that were added to `unwritten`. */
void journal_flush(struct journal *journal);

struct journal_cursor {
	int file, next_file;
	struct buffer unread;
	json_t *ahead;
};

struct journal_reader {
	int folder;   /* borrowed */
	int shortage; /* an errno value, once descriptors or memory have run out */
	struct journal_cursor cursors[JOURNAL_STREAMS];
};

void journal_reader_open(struct journal_reader *reader, int folder);

/*
 * The next record in order of time, or NULL if there is none yet or `shortage` is set. Torn lines
 * are passed over.
 */
json_t *journal_next(struct journal_reader *reader);

void journal_reader_close(struct journal_reader *reader);

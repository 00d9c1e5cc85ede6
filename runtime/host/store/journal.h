/*
 * Writing a sandbox's journal: one JSON object a line, in printable ASCII. It has three streams,
 * each bounded by itself, so that no flood of allowed traffic pushes out a denial, and no traffic
 * at all what the user did. A stream keeps its current file, NAME.jsonl, and the one before.
 *
 * Every line starts with its "seq", which counts through all streams. So whatever is trimmed, lost
 * to a full disk or removed leaves a gap, which journal_reader.h reports. For a gap at the very
 * end, the last "seq" is also kept in the sandbox's lock file whenever a writer closes or fails.
 */
#pragma once

#include "policy/policy.h"
#include "runtime/host/store/audit.h"

enum journal_stream { JOURNAL_ACTIONS, JOURNAL_NETWORK, JOURNAL_DENIALS, JOURNAL_STREAMS };

extern const struct journal_files {
	const char *current, *previous;
} journal_files[JOURNAL_STREAMS];

struct journal {
	int folder;          /* borrowed */
	const char *sandbox; /* borrowed; NULL until it is opened */
	size_t file_max;
	uint64_t seq; /* of the last line */
	struct {
		int fd;
		size_t size;
	} files[JOURNAL_STREAMS];
	struct buffer unwritten;
	enum journal_stream unwritten_stream;
	struct audit audit;
	void (*audit_failed)(void *owner); /* the owner then tries it again; may be NULL */
	void *owner;
};

/*
 * `policy` gives the audit and the size, and has to outlive the journal. It may be NULL. If the
 * last writer did not close the journal, this appends a record that says so.
 */
void journal_open(struct journal *journal, int folder, const char *sandbox,
		  const struct policy *policy);
void journal_close(struct journal *journal);

/* The "seq" that the last writer to close or fail has left in the lock file, or 0. */
uint64_t journal_stored_seq(int lock);

/* The "seq" of the last line, or 0. It is past the stored one until the writer closes. */
uint64_t journal_written_seq(int folder);

/* A record with its time and kind; `event` may be NULL. */
json_t *journal_record(const char *kind, const char *event) never_null;

json_t *journal_policy_change(const char *change) never_null;
json_t *journal_lifecycle(const char *event, const char *detail) never_null;

/* Records of the lifecycle that stand for others which never got a "seq". */
json_t *journal_loss(const char *event, const char *detail) never_null;
json_t *journal_cut_short(void) never_null;

/* Takes the record, and writes it. A disk too full for it loses the record and nothing else. */
void journal_append(struct journal *journal, enum journal_stream stream, json_t *record);

/*
 * For many records at once. `line` is an object and a newline. `captured` is another, or empty,
 * whose members only the audit's copy gets.
 */
void journal_add(struct journal *journal, enum journal_stream stream, struct span line,
		 struct span captured);
void journal_flush(struct journal *journal);

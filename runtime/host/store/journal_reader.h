/* Reading a journal, or a file that `[audit]` has written, with a marker wherever records are
 * missing. */
#pragma once

#include "runtime/host/store/journal.h"

struct journal_cursor {
	int file, next_file;
	struct buffer unread;
	json_t *ahead;
	bool is_at_end;
	bool has_rotated;   /* so its oldest records may have been trimmed */
	uint64_t first_seq; /* that it still has */
};

struct journal_reader {
	int folder;   /* borrowed; -1 for a file of the audit's */
	int shortage; /* an errno value, once descriptors or memory have run out */
	struct journal_cursor cursors[JOURNAL_STREAMS];
	json_t *passed;        /* by sandbox, the last "seq" that was read or reported missing */
	json_t *last;          /* the record that was read last */
	uint64_t stored;       /* journal_stored_seq, at the start */
	uint64_t abandoned_at; /* set by the caller: the last "seq" of a writer that was killed */
};

void journal_reader_open(struct journal_reader *reader, int folder);
void journal_reader_open_file(struct journal_reader *reader, int taken);

/*
 * The next record, or NULL if there is none yet or `shortage` is set. In the place of those that
 * are missing or torn comes one of the kind "lost".
 */
json_t *journal_next(struct journal_reader *reader);

void journal_reader_close(struct journal_reader *reader);

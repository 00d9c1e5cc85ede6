#include "runtime/host/store/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"

#define LINE_START "{\"seq\":"

enum { TAIL_BYTES = 128 * 1024 };

const struct journal_files journal_files[JOURNAL_STREAMS] = {
	[JOURNAL_ACTIONS] = { "actions.jsonl", "actions.1.jsonl" },
	[JOURNAL_NETWORK] = { "network.jsonl", "network.1.jsonl" },
	[JOURNAL_DENIALS] = { "denials.jsonl", "denials.1.jsonl" },
};

json_t *journal_record(const char *kind, const char *event)
{
	json_t *record = must(json_object());

	json_put_text(record, "time", clock_stamp(0).text);
	json_put_text(record, "kind", kind);
	json_put_text(record, "event", event);
	return record;
}

json_t *journal_policy_change(const char *change)
{
	json_t *record = journal_record("policy", "changed");

	json_put_text(record, "detail", change);
	return record;
}

json_t *journal_lifecycle(const char *event, const char *detail)
{
	json_t *record = journal_record("lifecycle", event);

	json_put_text(record, "detail", detail);
	return record;
}

json_t *journal_loss(const char *event, const char *detail)
{
	json_t *record = journal_lifecycle(event, detail);

	json_object_set_new(record, "may_hold_denials", json_true());
	return record;
}

json_t *journal_cut_short(void)
{
	return journal_loss("cut-short", "the keeper was killed, so the records of its last ten "
					 "seconds may be missing");
}

uint64_t journal_stored_seq(int lock)
{
	uint64_t seq;

	return pread(lock, &seq, sizeof(seq), 0) == sizeof(seq) ? seq : 0;
}

static void store_seq(const struct journal *journal)
{
	auto_fd int file = openat(journal->folder, "lock", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (pwrite(file, &journal->seq, sizeof(journal->seq), 0) < 0)
		return;
}

static uint64_t last_seq_in(int folder, const char *name)
{
	auto_fd int file = openat(folder, name, O_RDONLY | O_CLOEXEC);
	auto_buffer struct buffer tail = { 0 };
	uint64_t seq = 0;

	if (file < 0)
		return 0;
	lseek(file, -TAIL_BYTES, SEEK_END); /* a shorter file is read from its start */
	fd_read_all(file, 2 * (size_t)TAIL_BYTES, &tail);
	for (struct span rest = buffer_span(&tail), line, digits, after;
	     span_next(&rest, "\n", &line);)
		if (span_starts(line, LINE_START) &&
		    span_split(span_after(line, strlen(LINE_START)), ',', &digits, &after))
			span_to_number(digits, INT64_MAX / 2, &seq);
	return seq;
}

uint64_t journal_written_seq(int folder)
{
	uint64_t seq = 0;

	for (int i = 0; i < JOURNAL_STREAMS; i++) {
		uint64_t last = last_seq_in(folder, journal_files[i].current);

		seq = last > seq ? last : seq;
	}
	return seq;
}

void journal_open(struct journal *journal, int folder, const char *sandbox,
		  const struct policy *policy)
{
	uint64_t keep = policy ? policy->audit.keep : JOURNAL_KEEP_DEFAULT;
	uint64_t written = journal_written_seq(folder);
	auto_fd int lock = openat(folder, "lock", O_RDONLY | O_CLOEXEC);

	*journal = (struct journal){ folder,
				     sandbox,
				     keep ? keep / JOURNAL_STREAMS / 2 : SIZE_MAX,
				     journal_stored_seq(lock),
				     .files = { [0 ... JOURNAL_STREAMS - 1] = { -1 } },
				     .audit = { policy && policy->audit.to.count > 0 ?
							policy->audit.to.items[0].resolved :
							NULL,
						-1 } };
	if (written > journal->seq) {
		journal->seq = written;
		journal_append(journal, JOURNAL_ACTIONS, journal_cut_short());
	}
}

void journal_close(struct journal *journal)
{
	if (!journal->sandbox)
		return;
	journal->audit_failed = NULL;
	journal_flush(journal);
	store_seq(journal);
	for (int i = 0; i < JOURNAL_STREAMS; i++)
		close_fd(&journal->files[i].fd);
	audit_close(&journal->audit);
}

static int open_current(struct journal *journal, enum journal_stream stream)
{
	int file = journal->files[stream].fd =
		openat(journal->folder, journal_files[stream].current,
		       O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
	off_t size = file < 0 ? -1 : lseek(file, 0, SEEK_END);
	char last = '\n';

	if (size < 0 || (size > 0 && pread(file, &last, 1, size - 1) != 1))
		return -1;
	journal->files[stream].size = (size_t)size;
	/* A line that a crash tore must not take the next one with it. */
	return last == '\n' ? 0 : fd_write_all(file, span_of("\n"));
}

static int write_lines(struct journal *journal, enum journal_stream stream, struct span lines)
{
	if (journal->files[stream].fd < 0 && open_current(journal, stream) < 0)
		return -1;
	if (journal->files[stream].size + lines.length > journal->file_max) {
		close_fd(&journal->files[stream].fd);
		if (renameat(journal->folder, journal_files[stream].current, journal->folder,
			     journal_files[stream].previous) < 0 ||
		    open_current(journal, stream) < 0)
			return -1;
	}
	journal->files[stream].size += lines.length;
	return fd_write_all(journal->files[stream].fd, lines);
}

void journal_flush(struct journal *journal)
{
	enum journal_stream stream = journal->unwritten_stream;

	if (buffer_length(&journal->unwritten) > 0 &&
	    write_lines(journal, stream, buffer_span(&journal->unwritten)) < 0) {
		close_fd(&journal->files[stream].fd);
		store_seq(journal);
	}
	buffer_free(&journal->unwritten);

	/* A syslog that is stuck takes a second to fail, which is too long to pay for each record.
	 */
	bool is_retried = journal->audit.failure && journal->audit_failed;
	if ((is_retried || audit_flush(&journal->audit) < 0) && journal->audit_failed)
		journal->audit_failed(journal->owner);
}

void journal_add(struct journal *journal, enum journal_stream stream, struct span line,
		 struct span captured)
{
	struct buffer *copy = &journal->audit.unwritten;

	if (stream != journal->unwritten_stream && buffer_length(&journal->unwritten) > 0)
		journal_flush(journal);
	journal->unwritten_stream = stream;

	size_t start = buffer_length(&journal->unwritten);
	buffer_printf(&journal->unwritten, LINE_START "%" PRIu64 ",\"sandbox\":\"%s\",",
		      ++journal->seq, journal->sandbox);
	buffer_add_span(&journal->unwritten, span_after(line, 1));
	if (!journal->audit.to || buffer_length(copy) > AUDIT_BACKLOG_MAX)
		return;
	buffer_add_span(copy, span_after(buffer_span(&journal->unwritten), start));
	if (captured.length > 0) {
		buffer_truncate(copy, buffer_length(copy) - strlen("}\n"));
		buffer_add_byte(copy, ',');
		buffer_add_span(copy, span_after(captured, 1));
	}
}

void journal_append(struct journal *journal, enum journal_stream stream, json_t *record)
{
	auto_buffer struct buffer line = { 0 };

	json_write(&line, record, JSON_COMPACT);
	json_decref(record);
	journal_add(journal, stream, buffer_span(&line), span_of(""));
	journal_flush(journal);
}

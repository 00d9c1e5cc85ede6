#include "runtime/host/store/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"

static const struct {
	const char *current, *previous;
} files[JOURNAL_STREAMS] = {
	[JOURNAL_ACTIONS] = { "actions.jsonl", "actions.1.jsonl" },
	[JOURNAL_NETWORK] = { "network.jsonl", "network.1.jsonl" },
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

static int open_current(struct journal *journal)
{
	char last = '\n';

	journal->file = openat(journal->folder, files[journal->stream].current,
			       O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);

	off_t size = journal->file < 0 ? -1 : lseek(journal->file, 0, SEEK_END);
	if (size < 0 || (size > 0 && pread(journal->file, &last, 1, size - 1) != 1))
		return -1;
	journal->size = (size_t)size;
	/* A line that a crash tore must not take the next one with it. */
	return last == '\n' ? 0 : fd_write_all(journal->file, span_of("\n"));
}

static int write_lines(struct journal *journal, struct span line)
{
	if (journal->file < 0 && open_current(journal) < 0)
		return -1;
	if (journal->size + line.length > JOURNAL_FILE_MAX) {
		close_fd(&journal->file);
		if (renameat(journal->folder, files[journal->stream].current, journal->folder,
			     files[journal->stream].previous) < 0 ||
		    open_current(journal) < 0)
			return -1;
	}
	journal->size += line.length;
	return fd_write_all(journal->file, line);
}

void journal_flush(struct journal *journal)
{
	if (write_lines(journal, buffer_span(&journal->unwritten)) < 0)
		close_fd(&journal->file);
	buffer_free(&journal->unwritten);
}

void journal_append(struct journal *journal, json_t *record)
{
	json_write(&journal->unwritten, record, JSON_COMPACT);
	json_decref(record);
	journal_flush(journal);
}

void journal_append_once(int folder, json_t *record)
{
	struct journal journal = JOURNAL_WRITER(folder, JOURNAL_ACTIONS);

	journal_append(&journal, record);
	close_fd(&journal.file);
}

static int open_to_read(struct journal_reader *reader, const char *name)
{
	int file = openat(reader->folder, name, O_RDONLY | O_CLOEXEC);

	if (file < 0 && is_shortage(errno))
		reader->shortage = errno;
	return file;
}

void journal_reader_open(struct journal_reader *reader, int folder)
{
	*reader = (struct journal_reader){ .folder = folder };
	for (int i = 0; i < JOURNAL_STREAMS; i++)
		reader->cursors[i] =
			(struct journal_cursor){ open_to_read(reader, files[i].previous), -1 };
}

/* Opens the stream's current file if that is not the one being read. */
static int open_successor(struct journal_reader *reader, enum journal_stream stream, int reading)
{
	auto_fd int file = open_to_read(reader, files[stream].current);
	struct stat now, before;

	if (file >= 0 && reading >= 0 && fstat(file, &now) == 0 && fstat(reading, &before) == 0 &&
	    now.st_ino == before.st_ino)
		return -1;
	return take_fd(&file);
}

/* A file is read to its end once more after its successor appears, so no line slips between. */
static bool read_more(struct journal_reader *reader, enum journal_stream stream)
{
	struct journal_cursor *cursor = &reader->cursors[stream];

	if (cursor->file >= 0 && buffer_read(&cursor->unread, cursor->file, 65536) > 0)
		return true;
	if (cursor->next_file < 0) {
		cursor->next_file = open_successor(reader, stream, cursor->file);
		return cursor->next_file >= 0;
	}
	close_fd(&cursor->file);
	cursor->file = take_fd(&cursor->next_file);
	buffer_truncate(&cursor->unread, 0);
	return true;
}

json_t *journal_next(struct journal_reader *reader)
{
	struct journal_cursor *earliest = NULL;

	for (int i = 0; i < JOURNAL_STREAMS; i++) {
		struct journal_cursor *cursor = &reader->cursors[i];

		for (struct span line, rest; !cursor->ahead;) {
			if (span_split(buffer_span(&cursor->unread), '\n', &line, &rest)) {
				cursor->ahead =
					json_loadb(line.data, line.length, JSON_ALLOW_NUL, NULL);
				buffer_consume(&cursor->unread, line.length + 1);
			} else if (!read_more(reader, (enum journal_stream)i)) {
				break;
			}
		}
		if (cursor->ahead && (!earliest || strcmp(json_text(cursor->ahead, "time"),
							  json_text(earliest->ahead, "time")) < 0))
			earliest = cursor;
	}
	return earliest && !reader->shortage ? take_pointer(&earliest->ahead) : NULL;
}

void journal_reader_close(struct journal_reader *reader)
{
	for (int i = 0; i < JOURNAL_STREAMS; i++) {
		close_fd(&reader->cursors[i].file);
		close_fd(&reader->cursors[i].next_file);
		buffer_free(&reader->cursors[i].unread);
		json_decref(reader->cursors[i].ahead);
	}
}

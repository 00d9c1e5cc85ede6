#include "runtime/host/store/journal_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "runtime/lib/base/fd.h"

enum { LINE_BYTES_MAX = 4 << 20 };

static int open_to_read(struct journal_reader *reader, const char *name)
{
	int file = reader->folder < 0 ? -1 : openat(reader->folder, name, O_RDONLY | O_CLOEXEC);

	if (file < 0 && reader->folder >= 0 && is_shortage(errno))
		reader->shortage = errno;
	return file;
}

void journal_reader_open(struct journal_reader *reader, int folder)
{
	*reader = (struct journal_reader){ folder, .passed = must(json_object()) };

	auto_fd int lock = open_to_read(reader, "lock");
	reader->stored = journal_stored_seq(lock);
	for (int i = 0; i < JOURNAL_STREAMS; i++) {
		int previous = open_to_read(reader, journal_files[i].previous);

		reader->cursors[i] =
			(struct journal_cursor){ previous, -1, .has_rotated = previous >= 0 };
	}
}

void journal_reader_open_file(struct journal_reader *reader, int taken)
{
	journal_reader_open(reader, -1);
	reader->cursors[0].file = taken;
}

/* Opens the stream's current file if that is not the one being read. */
static int open_successor(struct journal_reader *reader, enum journal_stream stream, int reading)
{
	auto_fd int file = open_to_read(reader, journal_files[stream].current);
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

	if (buffer_length(&cursor->unread) > LINE_BYTES_MAX)
		buffer_truncate(&cursor->unread, 0);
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

/* A file that has been through an editor or a shell may lack its last newline. */
static bool take_unended(const struct journal_reader *reader, struct journal_cursor *cursor)
{
	struct span line = buffer_span(&cursor->unread);

	if (reader->folder < 0 && line.length > 0)
		cursor->ahead = json_loadb(line.data, line.length, JSON_ALLOW_NUL, NULL);
	if (cursor->ahead)
		buffer_truncate(&cursor->unread, 0);
	return cursor->ahead;
}

static void read_ahead(struct journal_reader *reader, enum journal_stream stream)
{
	struct journal_cursor *cursor = &reader->cursors[stream];

	for (struct span line, rest; !cursor->ahead;) {
		if (span_split(buffer_span(&cursor->unread), '\n', &line, &rest)) {
			cursor->ahead = json_loadb(line.data, line.length, JSON_ALLOW_NUL, NULL);
			buffer_consume(&cursor->unread, line.length + 1);
		} else if (!read_more(reader, stream) && !take_unended(reader, cursor)) {
			return;
		}
		if (cursor->ahead && !*json_text(cursor->ahead, "kind"))
			json_decref(take_pointer(&cursor->ahead));
	}
	if (cursor->first_seq == 0)
		cursor->first_seq = json_number(cursor->ahead, "seq");
}

/* Records that the first release wrote have no "seq", and come before all that have. */
static bool comes_before(const json_t *a, const json_t *b)
{
	uint64_t first = json_number(a, "seq"), second = json_number(b, "seq");

	return first != second ? first < second :
				 strcmp(json_text(a, "time"), json_text(b, "time")) < 0;
}

/* With `again`, also looks at the streams that had nothing more when they were last read. */
static struct journal_cursor *find_earliest(struct journal_reader *reader, bool again)
{
	struct journal_cursor *earliest = NULL;

	for (int i = 0; i < JOURNAL_STREAMS; i++) {
		struct journal_cursor *cursor = &reader->cursors[i];

		if (again || !cursor->is_at_end)
			read_ahead(reader, (enum journal_stream)i);
		cursor->is_at_end = !cursor->ahead;
		if (cursor->ahead && (!earliest || comes_before(cursor->ahead, earliest->ahead)))
			earliest = cursor;
	}
	return earliest;
}

static const char *key_of(const struct journal_reader *reader, const json_t *record)
{
	return reader->folder < 0 ? json_text(record, "sandbox") : "";
}

/* The "seq" that should come next. In an audit, one that falls is of a new sandbox of that name. */
static uint64_t expected(const struct journal_reader *reader, const json_t *record)
{
	uint64_t passed = json_number(reader->passed, key_of(reader, record));

	return reader->folder < 0 && json_number(record, "seq") < passed ? 1 : passed + 1;
}

/* A marker that 'logs --json' has printed stands for all the records that it counts. */
static uint64_t last_seq_of(const json_t *record)
{
	uint64_t count =
		strcmp(json_text(record, "kind"), "lost") == 0 ? json_number(record, "count") : 0;

	return json_number(record, "seq") + count - (count > 0);
}

static bool may_be_trimmed(const struct journal_cursor *cursor, uint64_t end)
{
	return cursor->has_rotated && end <= cursor->first_seq;
}

/* For the records from the expected one up to `end`. `beside` gives the time and the sandbox. */
static json_t *mark_gap(struct journal_reader *reader, const json_t *beside, uint64_t end)
{
	uint64_t first = expected(reader, beside);
	json_t *marker = must(json_object());
	bool is_trimmed = false;

	for (int i = 0; i < JOURNAL_STREAMS; i++)
		is_trimmed |= may_be_trimmed(&reader->cursors[i], end);
	json_put_number(marker, "seq", first);
	json_put_text(marker, "sandbox", json_text(beside, "sandbox"));
	json_put_text(marker, "time", json_text(beside, "time"));
	json_put_text(marker, "kind", "lost");
	json_put_number(marker, "count", end - first);
	json_put_text(marker, "detail",
		      is_trimmed ? "trimmed to make room; [audit] keeps more" :
		      reader->folder < 0 && first == 1 ?
				   "from before this file begins, or removed" :
				   "removed, or never written");
	json_object_set_new(marker, "may_hold_denials",
			    json_boolean(!is_trimmed ||
					 may_be_trimmed(&reader->cursors[JOURNAL_DENIALS], end)));
	json_put_number(reader->passed, key_of(reader, beside), end - 1);
	return marker;
}

static bool follows_gap(const struct journal_reader *reader, const json_t *record)
{
	return json_number(record, "seq") > expected(reader, record);
}

/* The next writer would append the same, but there may never be one. */
static json_t *mark_abandonment(struct journal_reader *reader)
{
	json_t *marker = must(json_object());

	json_put_number(marker, "seq", reader->abandoned_at + 1);
	json_object_update_new(marker, journal_cut_short());
	json_put_text(marker, "time", json_text(reader->last, "time"));
	reader->abandoned_at = 0;
	return marker;
}

static json_t *mark_end(struct journal_reader *reader)
{
	uint64_t next = expected(reader, reader->last);

	if (reader->stored >= next)
		return mark_gap(reader, reader->last, reader->stored + 1);
	return reader->abandoned_at > 0 && reader->abandoned_at + 1 == next ?
		       mark_abandonment(reader) :
		       NULL;
}

/* Lines are written in order, so a gap that is still there after a second look is a true one. */
json_t *journal_next(struct journal_reader *reader)
{
	struct journal_cursor *earliest = find_earliest(reader, false);

	for (int looks = 0; looks < 2 && (!earliest || follows_gap(reader, earliest->ahead));
	     looks++)
		earliest = find_earliest(reader, true);
	if (reader->shortage)
		return NULL;
	if (!earliest)
		return reader->folder < 0 ? NULL : mark_end(reader);
	if (follows_gap(reader, earliest->ahead))
		return mark_gap(reader, earliest->ahead, json_number(earliest->ahead, "seq"));
	json_put_number(reader->passed, key_of(reader, earliest->ahead),
			last_seq_of(earliest->ahead));
	json_decref(reader->last);
	reader->last = json_incref(earliest->ahead);
	return take_pointer(&earliest->ahead);
}

void journal_reader_close(struct journal_reader *reader)
{
	for (int i = 0; i < JOURNAL_STREAMS; i++) {
		close_fd(&reader->cursors[i].file);
		close_fd(&reader->cursors[i].next_file);
		buffer_free(&reader->cursors[i].unread);
		json_decref(reader->cursors[i].ahead);
	}
	json_decref(reader->passed);
	json_decref(reader->last);
}

#include "runtime/lib/files/tree_stream.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"

enum { BATCH_BYTES = 64 * 1024 };

void wire_free(struct wire *wire)
{
	buffer_free(&wire->buffer);
}

void wire_put_entry(struct wire *wire, enum record_type type, const char *name,
		    const struct stat *status, struct span target)
{
	struct record record = {
		.type = (uint16_t)type,
		.name_length = (uint16_t)strlen(name),
		.mode = status->st_mode,
		.size = type == RECORD_FILE ? (uint64_t)status->st_size : target.length,
		.seconds = status->st_mtim.tv_sec,
		.nanoseconds = status->st_mtim.tv_nsec,
	};

	buffer_add(&wire->buffer, &record, sizeof(record));
	buffer_add_text(&wire->buffer, name);
	buffer_add_span(&wire->buffer, target);
	wire->progress->files += type != RECORD_FOLDER;
}

void wire_put_mark(struct wire *wire, enum record_type type, uint64_t size)
{
	struct record record = { .type = (uint16_t)type, .size = size };

	buffer_add(&wire->buffer, &record, sizeof(record));
}

ssize_t wire_put_data(struct wire *wire, int file, size_t most)
{
	struct record record = { .type = RECORD_DATA };

	most = smaller(most, WIRE_CHUNK_MAX);

	char *room = buffer_reserve(&wire->buffer, sizeof(record) + most);
	ssize_t got = TEMP_FAILURE_RETRY(read(file, room + sizeof(record), most));
	if (got > 0) {
		record.size = (uint64_t)got;
		memcpy(room, &record, sizeof(record));
		buffer_commit(&wire->buffer, sizeof(record) + record.size);
		wire->progress->bytes += record.size;
	}
	return got;
}

int wire_flush(struct wire *wire, bool all, struct error *err)
{
	if (!all && buffer_length(&wire->buffer) < BATCH_BYTES)
		return 0;
	if (fd_write_all(wire->fd, buffer_span(&wire->buffer)) < 0)
		return fail(err, errno, "the other end of the copy stopped reading");
	buffer_truncate(&wire->buffer, 0);
	progress_report(wire->progress);
	return 0;
}

int wire_get_bytes(struct wire *wire, size_t count, struct span *bytes, struct error *err)
{
	while (buffer_length(&wire->buffer) < count) {
		ssize_t got = buffer_read(&wire->buffer, wire->fd, WIRE_CHUNK_MAX);

		if (got == 0 || (got < 0 && errno != EINTR))
			return fail(err, got == 0 ? EPIPE : errno,
				    "the other end of the copy stopped early");
		progress_report(wire->progress);
	}
	*bytes = span_first(buffer_span(&wire->buffer), count);
	buffer_consume(&wire->buffer, count);
	return 0;
}

static bool is_sound(const struct record *record)
{
	if (record->name_length > NAME_MAX || record->nanoseconds < 0 ||
	    record->nanoseconds >= 1000000000)
		return false;
	switch (record->type) {
	case RECORD_LINK:
		return record->size > 0 && record->size < PATH_MAX;
	case RECORD_DATA:
		return record->size <= WIRE_CHUNK_MAX;
	default:
		return record->type >= RECORD_FILE && record->type <= RECORD_END &&
		       record->size <= INT64_MAX;
	}
}

int wire_get_record(struct wire *wire, struct record *record, char name[NAME_MAX + 1],
		    struct error *err)
{
	struct span bytes;

	if (wire_get_bytes(wire, sizeof(*record), &bytes, err) < 0)
		return -1;
	memcpy(record, bytes.data, sizeof(*record));
	if (!is_sound(record))
		return fail(err, ERR_INVALID, "the copy's stream holds a malformed record");
	if (wire_get_bytes(wire, record->name_length, &bytes, err) < 0)
		return -1;
	if (!span_to_text(bytes, name, NAME_MAX + 1))
		return fail(err, ERR_INVALID, "the copy's stream holds a malformed name");
	wire->progress->files += record->type == RECORD_FILE || record->type == RECORD_LINK;
	wire->progress->bytes += record->type == RECORD_DATA ? record->size : 0;
	return 0;
}

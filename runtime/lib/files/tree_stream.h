/*
 * A tree as a stream of records, and the buffered ends that write and read it. The reader may be
 * on the host with the writer in a sandbox, so it checks every length.
 *
 *   entry = FILE (DATA | HOLE)* END  |  LINK  |  FOLDER entry* END
 *
 * A record is followed by its name, then by `size` bytes if it is DATA or a LINK.
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "runtime/lib/base/buffer.h"

enum {
	WIRE_CHUNK_MAX = 256 * 1024,
	WIRE_DEPTH_MAX = 1000, /* of folders within folders */
	COPY_PEER_LEFT = 3,    /* the exit code of an end that failed only because the other did */
};

enum record_type {
	RECORD_FILE = 1,
	RECORD_FOLDER,
	RECORD_LINK,
	RECORD_DATA,
	RECORD_HOLE,
	RECORD_END
};

struct record {
	uint16_t type, name_length;
	uint32_t mode;
	uint64_t size;
	int64_t seconds, nanoseconds; /* of the last change */
};

/* What has passed so far, for whoever shows progress. */
struct progress {
	uint64_t files, bytes, skipped;
	void (*changed)(const struct progress *progress); /* may be NULL */
};

static inline void progress_report(const struct progress *progress)
{
	if (progress->changed)
		progress->changed(progress);
}

struct wire {
	int fd;
	struct buffer buffer;
	struct progress *progress;
};

void wire_free(struct wire *wire);
#define auto_wire cleanup_with(wire_free)

void wire_put_entry(struct wire *wire, enum record_type type, const char *name,
		    const struct stat *status, struct span target);
void wire_put_mark(struct wire *wire, enum record_type type, uint64_t size);

/* One read of at most `most` bytes from `file`, as a DATA record. Returns as read(2) does. */
ssize_t wire_put_data(struct wire *wire, int file, size_t most);

/* Writes what is buffered if that is worth a system call, or if `all`. EPIPE: the reader left. */
int wire_flush(struct wire *wire, bool all, struct error *err);

/* Both fail with the code EPIPE if the stream ends early. A span lasts until the next call. */
int wire_get_record(struct wire *wire, struct record *record, char name[NAME_MAX + 1],
		    struct error *err);
int wire_get_bytes(struct wire *wire, size_t count, struct span *bytes, struct error *err);

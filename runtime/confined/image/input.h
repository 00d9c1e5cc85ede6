/*
 * A file or a pipe, read once: decompressed if it is gzip, zstd, xz or bzip2, and digested both as
 * it is stored and as it comes out.
 */
#pragma once

#include <archive.h>

#include "runtime/confined/image/digest.h"

/* Headers and padding are not charged to a tree. With them an input may be twice its limit, and: */
enum { INPUT_SLACK = 1 << 20 };

struct input {
	int fd;
	uint64_t most;
	const char *stored_digest, *plain_digest; /* those expected; either may be NULL */

	struct archive *decoder; /* NULL once it has given all */
	struct digest stored, plain;
	uint64_t stored_bytes, plain_bytes;
	char *block;
	struct error failure; /* kept here, since libarchive's callbacks cannot pass it on */
};

/* The caller has set the first four members, and keeps the descriptor. */
int input_open(struct input *input, struct error *err);

/* An archive_read_callback for the reader of what comes out. Its argument is the input. */
la_ssize_t input_read(struct archive *reader, void *argument, const void **ret_data);

/* Says why `reader`, or the input under it, failed. */
int input_explain(const struct input *input, struct archive *reader, struct error *err);

/* Reads what is left, and checks the digests. */
int input_finish(struct input *input, struct digits *ret_plain, struct error *err);

void input_close(struct input *input);
#define auto_input cleanup_with(input_close)

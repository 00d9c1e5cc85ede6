/* A small file of the operator's that is read again whenever it has changed. */
#pragma once

#include <sys/stat.h>

#include "runtime/lib/base/buffer.h"

struct watched_file {
	const char *path;
	struct stat seen;
	bool was_read;
};

/* Since the last call. It is for a caller that then reads the file itself. */
bool watched_file_has_changed(struct watched_file *file);

/* Returns 1 with its text, of which a missing file has none; or 0 if it has not changed. */
int watched_file_read(struct watched_file *file, struct buffer *text, struct error *err);

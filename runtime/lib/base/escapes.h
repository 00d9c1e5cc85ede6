/*
 * Filters a sandbox's output on its way to the user's terminal. Text, colours and cursor movement
 * pass. What makes a terminal act beyond its screen does not: the clipboard, device control and
 * application strings, window operations, printing. A sequence is passed only once it is whole and
 * known, so no split or interleaving can put a forbidden one together.
 */
#pragma once

#include "runtime/lib/base/buffer.h"

enum { ESCAPE_BYTES_MAX = 4096 }; /* a longer sequence is dropped */

struct escapes {
	enum { IN_TEXT, IN_CHARACTER, IN_ESCAPE, IN_CSI, IN_STRING, IN_STRING_ESCAPE } state;
	char held[ESCAPE_BYTES_MAX];
	size_t length;
	bool overflowed;
	bool is_replay; /* of old output: bells, and questions to the terminal, are dropped too */
};

void escapes_filter(struct escapes *filter, struct span input, struct buffer *out);

/* Writes it all, through the filter unless that is NULL. Returns -1 and leaves errno. */
int escapes_write(struct escapes *filter, int fd, struct span input);

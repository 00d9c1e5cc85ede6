/* Undoes encodings and compression, in layers. The bytes are hostile, and so is their size. */
#pragma once

#include "runtime/lib/base/span.h"

enum { UNWRAP_DEPTH_MAX = 5, UNWRAP_PIECE_MAX = 16 << 20 };

struct unwrapping {
	/* Called for the bytes and all that comes out of them. `how` is "" or like "hex, gzip". */
	void (*look)(void *context, struct span data, const char *how);
	void *context;
	uint64_t budget; /* of bytes to go through */
	bool gave_up;    /* that has run out, so what remains is looked at only as it is */
};

void unwrap(struct unwrapping *unwrapping, struct span data);

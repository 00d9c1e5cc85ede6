/*
 * Copies between a command's stream and the caller's, a step at a time from a poll loop. It never
 * waits for the sandbox, and leaves the flags of the caller's descriptors, which others share.
 */
#pragma once

#include <poll.h>

#include "runtime/lib/base/escapes.h"

enum { CAPTURE_BYTES_MAX = 16 << 20 };

struct capture {
	struct buffer bytes;
	size_t most; /* 0 for CAPTURE_BYTES_MAX */
	bool truncated;
};

/* Adds to a struct buffer, and fails with EFBIG past that limit. */
int capture_whole(void *buffer, struct span piece);

struct pump {
	int from, to; /* borrowed; `to` is unused with a capture */
	int inner;    /* whichever of the two is the sandbox's */
	struct capture *capture;
	struct escapes *filter; /* owned; NULL to pass everything */
	enum { MOVE_SPLICE, MOVE_WRITE, MOVE_WRITE_PIPE, MOVE_SEND } method;
	struct buffer pending;
	size_t budget; /* how much more to take */
	bool awaits_room, enlarged, done;
	int failure; /* an errno value from writing */
};

void pump_init(struct pump *pump, int from, int to);
void pump_free(struct pump *pump);

/* What to wait for before the next pump_step. Its descriptor is -1 once the pump is done. */
struct pollfd pump_interest(const struct pump *pump);
void pump_step(struct pump *pump);

/* Passes on what has been written so far, and no more. It waits for `to`, but not for `from`. */
void pump_drain(struct pump *pump);

/* The clients of a Connect stream. Its source waits for the slowest, so none misses an event. */
#pragma once

#include <poll.h>

#include "runtime/guest/envd/call.h"

enum { AUDIENCE_MAX = 16 };

struct audience {
	struct listener {
		int fd;
		struct buffer unsent;
		uint64_t ping_ms, ping_at, deadline; /* 0 for never */
		bool has_ended;
	} all[AUDIENCE_MAX];
	size_t count;
	const char *wrapper; /* the member that each event is put in, or NULL */
};

/* Takes `fd` and the first event, unless it fails. */
int audience_add(struct audience *audience, const struct call *call, int *fd, json_t *first,
		 struct error *err);

/* Takes the event. */
void audience_tell(struct audience *audience, json_t *event);

/* Ends every stream, with `failure` if that is not NULL. */
void audience_end(struct audience *audience, const struct error *failure);

bool audience_has_room(const struct audience *audience);

/* As poll on up to 8 descriptors, and serves the clients meanwhile. */
void audience_poll(struct audience *audience, struct pollfd *others, size_t count, int timeout_ms);

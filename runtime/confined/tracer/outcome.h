/*
 * What a call on a path is about to come to. seccomp shows a call only before it is made, so the
 * tracer looks for itself, with the workload's root and rights.
 */
#pragma once

#include <stdbool.h>

#include "runtime/lib/wire/evidence.h"

struct outcome {
	char *path; /* clean, and with no link in it */
	enum deed_type type;
	int error;
	uint32_t size; /* of what exists, at most UINT32_MAX */
};

/* `path` is absolute. `flags` are those of open(2), for DEED_READ; it decides what the deed is. */
struct outcome outcome_of(enum deed_type type, const char *path, int flags);

/*
 * Predicts the result of a call on a path. seccomp shows a call only before it is made, so the
 * tracer checks for itself, with the workload's root and rights.
 */
#pragma once

#include "runtime/lib/wire/evidence.h"

struct outcome {
	char *path; /* clean, and with no link in it */
	enum trace_type type;
	int error;
	uint32_t size; /* of what exists, at most UINT32_MAX */
};

/* `path` is absolute. `flags` are those of open(2), for TRACE_READ; it decides what the event is.
 */
struct outcome outcome_of(enum trace_type type, const char *path, int flags);

/* What the sandbox's own /proc says of its processes. All of it may change while it is read. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "runtime/lib/base/memory.h"

struct resident {
	pid_t pid;
	char state; /* '?' if it could not be read */
	uint64_t threads, began;
	uint64_t resident_bytes; /* counts a shared page in each who has it */
};

/* All but init and the dead, the youngest first. */
struct census {
	struct resident *items;
	size_t count;
	uint64_t threads, resident_bytes;
	uint64_t cpu_ms; /* of these, of init, and of all that they have reaped */
	bool is_partial; /* /proc could not be listed */
	struct arena arena;
};

void census_take(int proc, struct census *census);
void census_free(struct census *census);
#define auto_census cleanup_with(census_free)

/* Whether none of its threads can run. */
bool resident_is_still(int proc, const struct resident *resident);

/* Whether it is stopped, or has been told to stop. */
bool resident_is_stopping(int proc, const struct resident *resident);

/* Its share of the memory that only swap could take: what is private, and what is shared. */
void resident_memory(int proc, const struct resident *resident, uint64_t *private,
		     uint64_t *shared);

void resident_kill(int proc, const struct resident *resident);

/* The space taken on `device` by files that have no name, and are still open. */
uint64_t census_unnamed_bytes(int proc, const struct census *census, dev_t device);

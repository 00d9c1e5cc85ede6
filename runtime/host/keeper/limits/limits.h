/*
 * The limits on memory, processes and CPU. With a cgroup the kernel keeps them. Without one the
 * keeper looks at the sandbox's memory many times a second, and init sets RLIMIT_NPROC and the
 * processor affinity. disk.h has the fourth.
 */
#pragma once

#include "runtime/host/keeper/limits/process_list.h"
#include "runtime/lib/base/error.h"

struct keeper;

enum limit { LIMIT_MEMORY, LIMIT_DISK, LIMIT_PROCESSES, LIMITS };

/* How often each has been met. A command is told of those that were met while it ran. */
struct strikes {
	uint64_t of[LIMITS];
};

struct watch {
	struct strikes strikes;
	struct strikes by_kernel; /* the cgroup's counts, when last read */
	struct event *tick;
	int temporary; /* the filesystem of /tmp and its fellows */
	uint64_t unnamed_memory, ticks;
};

/* Before init has a plan. */
int limits_apply(struct keeper *keeper, struct error *err);

/* What init has to do in the cgroup's stead: 0 for nothing. */
uint64_t limits_processes_for_init(const struct keeper *keeper);
uint64_t limits_processors_for_init(const struct keeper *keeper);

/* Starts looking at the sandbox. That goes on while it has processes, and is not paused. */
void limits_watch(struct keeper *keeper);

/* Feeds the tally. */
void limits_observe(struct keeper *keeper, const struct census *census);

/* Brings the strikes up to date with what the kernel has counted. */
void limits_read_cgroup(struct keeper *keeper);

/* A command has failed, with so many threads left in the sandbox. */
void limits_review_failure(struct keeper *keeper, uint64_t threads);

/* The first limit that was met after `since`, as its key and in words. NULL if none was. */
const char *limits_met(const struct keeper *keeper, const struct strikes *since,
		       struct error *words);

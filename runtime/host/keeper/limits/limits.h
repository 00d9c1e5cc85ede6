/*
 * Memory, CPU and process limits. With a cgroup the kernel keeps them. Without one the keeper polls
 * the sandbox's memory many times a second, and init sets RLIMIT_NPROC and the processor affinity.
 * The same handle serves the disk limit (disk.h), pause.h and usage_counters.h.
 */
#pragma once

#include "runtime/host/keeper/keeper.h"

struct limiter;

enum limit { LIMIT_MEMORY, LIMIT_DISK, LIMIT_PROCESSES, LIMITS };

/* How often each has been met. A command is told of those that were met while it ran. */
struct limit_hits {
	uint64_t of[LIMITS];
};

enum activity {
	ACTIVITY_NONE = 0,
	ACTIVITY_CLIENTS = 1 << 0,
	ACTIVITY_COMMANDS = 1 << 1,
	ACTIVITY_TERMINALS = 1 << 2, /* of jobs, to which someone may come back */
};

struct limiter_callbacks {
	unsigned (*activity)(void *owner);  /* asks for the bits of enum activity */
	void (*idle)(void *owner);          /* there is nothing more to poll */
	void (*disk_measured)(void *owner); /* see disk_settle */
	void (*paused)(void *owner);        /* pause_is_on has changed */
	void (*frozen)(void *owner,
		       bool frozen);  /* the processes are being stopped, or continued */
	void (*settled)(void *owner); /* they have all stopped, or no longer need to */
};

/* `alive` holds LOCK_ALIVE. */
struct limiter *limiter_new(struct keeper *keeper, int alive,
			    const struct limiter_callbacks *callbacks, void *owner) never_null;

/* Sets up the cgroup. Call before init has its plan. */
int limits_apply(const struct keeper *keeper, struct error *err);

/* What init has to limit in the cgroup's stead: 0 for nothing. */
uint64_t limits_processes_for_init(const struct keeper *keeper);
uint64_t limits_processors_for_init(const struct keeper *keeper);

/* Starts polling the sandbox. That goes on while it has processes, and is not paused. */
void limits_watch(struct limiter *limiter);

/* Saves the usage counters, with what the processes that are still there have used. */
void limits_refresh_usage(struct limiter *limiter);

/* The hits so far, with those that the kernel has counted. */
struct limit_hits limits_count_hits(struct limiter *limiter);

/* A command has failed, with so many threads left in the sandbox. */
void limits_review_failure(struct limiter *limiter, uint64_t threads);

/* The first limit that was met after `since`, as its key and in words. NULL if none was. */
const char *limits_met(const struct limiter *limiter, const struct limit_hits *since,
		       struct error *words);

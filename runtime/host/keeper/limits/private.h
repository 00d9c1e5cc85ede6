/* The state of this folder's files. No other includes this. */
#pragma once

#include "runtime/host/keeper/limits/cpu_clocks.h"
#include "runtime/host/keeper/limits/limits.h"
#include "runtime/host/keeper/limits/process_list.h"
#include "runtime/host/store/usage.h"
#include "runtime/lib/wire/traffic.h"

struct limiter {
	struct keeper *keeper;
	const struct limiter_callbacks *callbacks;
	void *owner;
	struct limit_hits hits, by_kernel; /* the second: the cgroup's counts, when last read */
	struct event *tick;
	uint64_t ticks, unnamed_memory;
	uint64_t threads;         /* at the last poll */
	struct cpu_clocks clocks; /* of every process at the last poll, or of none */

	struct disk {
		bool is_over, again;
		uint64_t used, free_then; /* at the last measuring */
		uint64_t began, due;  /* that, and the next even if no space seems to have gone */
		struct event *answer; /* while a child is measuring */
		pid_t child;
	} disk;

	struct pause {
		int alive; /* the lock file, on which a pause is shown */
		bool paused, held;
		enum { THAWED, FREEZING, FROZEN } state;
		uint64_t since, cpu_ms;      /* when it began to freeze, and what it had used */
		struct process_list stopped; /* by the workload or its user */
		unsigned thaws_under_way;
		struct event *check, *lifetime;
		bool overdue; /* the lifetime is over, but a client is still there */
	} pause;

	struct usage_counters {
		struct usage before, current; /* at this start; that, and all since */
		int meter, traffic_fd;
		uint64_t saved_at;
		const struct traffic *traffic; /* NULL until egress needs it */
	} usage;
};

/*
 * A cheap way to tell that nothing in a sandbox has run. The kernel counts each process's processor
 * time in nanoseconds, and a process can neither touch memory nor fork without using some.
 * The count of one that is running is behind by up to a scheduler tick.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "runtime/lib/base/memory.h"

struct cpu_clocks {
	clockid_t *items;
	size_t count;
	uint64_t total_ns; /* when they were gathered */
	struct arena arena;
};

/*
 * Those of `init` and its descendants. Some are missed if they fork or end meanwhile, or if the
 * host cannot list children or keeps coarse clocks, so compare the count with the sandbox's own
 * /proc afterwards.
 */
struct cpu_clocks cpu_clocks_gather(pid_t init);
void cpu_clocks_free(struct cpu_clocks *clocks);

/* Whether there are any, and none of their processes has run or gone since. */
bool cpu_clocks_stand_still(const struct cpu_clocks *clocks);

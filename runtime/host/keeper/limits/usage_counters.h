/* What a running sandbox has used, kept up to date in its meter file (see host/store/usage.h). */
#pragma once

#include "runtime/host/keeper/limits/limits.h"

int usage_counters_open(struct limiter *limiter, struct error *err);
void usage_counters_add_command(struct limiter *limiter);

/* Takes the CPU time since the start, and the memory in use now. Neither counter is ever lowered.
 */
void usage_counters_raise(struct limiter *limiter, uint64_t cpu_ms, uint64_t memory);

/* Counts the time since the last call as running, unless the sandbox is paused. */
void usage_counters_save(struct limiter *limiter);

/* A descriptor of the shared memory in which egress counts bytes, or -1. */
int usage_counters_share_traffic(struct limiter *limiter);

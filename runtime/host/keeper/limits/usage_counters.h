/* What a running sandbox has used, kept up to date in its meter (see store/usage.h). */
#pragma once

#include "runtime/host/store/usage.h"
#include "runtime/lib/wire/traffic.h"

struct keeper;

struct tally {
	struct usage before;  /* at this start */
	struct usage current; /* that, and all since */
	int meter;
	uint64_t saved_at;
	int traffic_fd;
	const struct traffic *traffic; /* NULL until egress needs it */
};

void tally_open(struct keeper *keeper);

/*
 * Each figure is a total since the start, or a moment's memory; one that is too low is passed
 * over.
 */
void tally_observe(struct keeper *keeper, uint64_t cpu_ms, uint64_t memory);

/* Counts the time since the last call as running, unless the sandbox is paused. */
void tally_save(struct keeper *keeper);

/* As tally_save, after a look at the processes that are still there. */
void tally_refresh(struct keeper *keeper);

/* A descriptor for an egress to count into, or -1. */
int tally_share_traffic(struct keeper *keeper);

/*
 * What sandboxes have used.
 *
 *   sandboxes/NAME/meter   its totals as one JSON object, rewritten in place by its keeper
 *   usage.jsonl            a row for each sandbox that was deleted. Past USAGE_ROWS_KEPT, the
 * oldest are added up into one row for each agent
 */
#pragma once

#include "runtime/host/store/sandbox.h"

enum measure {
	USED_CPU_MS,
	USED_PEAK_MEMORY,
	USED_DISK,
	USED_BYTES_IN,
	USED_BYTES_OUT,
	USED_COMMANDS,
	USED_RUNNING_MS,
	MEASURES,
};

enum { USAGE_ROWS_KEPT = 2000 };

struct usage {
	uint64_t of[MEASURES];
};

void usage_put(json_t *object, const struct usage *usage);

/* A meter that is missing or damaged reads as nothing used. */
struct usage usage_read(int folder);

/* It takes no new space after the first time, so it works on a full disk. */
void usage_write(int meter, const struct usage *usage);

/* The row of a sandbox, given its record. Its disk is measured now. */
json_t *usage_row(const struct sandbox *sandbox, const json_t *record) never_null;

/* The row of one that is about to be deleted; NULL if it never started. */
json_t *usage_last_row(const struct sandbox *sandbox);

/* False if the disk is too full for it. */
bool usage_keep(const struct store *store, const json_t *row);

/* The kept rows, oldest first. */
json_t *usage_kept(const struct store *store) never_null;

/* Adds `row` to the total under `key` in `totals`, which is named `name` if it is new. */
void usage_add_up(json_t *totals, const char *key, const char *name, const json_t *row);

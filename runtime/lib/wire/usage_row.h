/* What a sandbox has used, in the form in which the store keeps it and front ends show it. */
#pragma once

#include "runtime/lib/base/json.h"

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

extern const char *const usage_keys[MEASURES];

struct usage {
	uint64_t of[MEASURES];
};

/* Of one sandbox, or the total of several. A text that does not apply is "". */
struct usage_row {
	const char *name, *agent, *created, *deleted, *status;
	bool throwaway, expired;
	uint64_t sandboxes; /* how many a total covers; else 0 */
	struct usage used;
};

struct usage_rows {
	struct usage_row *items;
	size_t count;
};

struct usage usage_from(const json_t *object);
struct usage_row usage_row_from(const json_t *object, struct arena *arena);
json_t *usage_row_json(const struct usage_row *row) never_null;

/* Adds `row` to the total of its agent, which is called `name` if it has to be made. */
void usage_add_up(struct usage_rows *totals, struct arena *arena, const char *name,
		  const struct usage_row *row);

/*
 * The files that record what sandboxes have used. sandboxes/NAME/meter has one sandbox's counters,
 * and its keeper rewrites it in place. usage.jsonl, the history, has a row for each deleted
 * sandbox; past USAGE_ROWS_KEPT, the oldest are added up into one row for each agent.
 *
 * A file that is missing or damaged reads as nothing used. Reading fails only on a shortage.
 */
#pragma once

#include "runtime/host/store/sandbox.h"
#include "runtime/lib/wire/usage_row.h"

enum { USAGE_ROWS_KEPT = 2000 };

int usage_read_counters(int folder, struct usage *ret_usage, struct error *err);

/* It takes no new space after the first time, so it works on a full disk. */
void usage_write(int counters_file, const struct usage *usage);

/* Measures the disk now. If that fails, what could be counted stands. */
int usage_measure_disk(const struct sandbox *sandbox, struct usage *usage, struct error *err);

/* What usage_keep is to store of one that is being deleted; NULL if it never started. */
int usage_final_row(const struct sandbox *sandbox, bool expired, json_t **ret_row,
		    struct error *err);

/* Adds a row to the history. False if the disk is too full for it. */
bool usage_keep(const struct store *store, const json_t *row);

/* Oldest first. */
int usage_read_history(const struct store *store, struct arena *arena, struct usage_rows *rows,
		       struct error *err);

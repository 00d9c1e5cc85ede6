/*
 * The journal as a page: what became of each host's ports, a box to tick for each kind, and a row
 * that unfolds for each record. Of many that are alike, the first stand for the rest.
 */
#pragma once

#include <stdio.h>

#include "runtime/lib/wire/journal_record.h"

enum { TIMELINE_GROUPS = 11 };

struct timeline {
	struct journal_records rows;
	size_t counts[TIMELINE_GROUPS], total;
	json_t *alike;   /* how many records there are of each likeness */
	json_t *hosts;   /* by host and outcome, the texts of its ports */
	size_t unlisted; /* records of further hosts */
};

void timeline_add(struct timeline *timeline, const struct journal_record *record);

/* `is_partial` if some records were not added. */
void timeline_print(const struct timeline *timeline, FILE *out, const char *subject,
		    bool is_partial);

void timeline_free(struct timeline *timeline);
#define auto_timeline cleanup_with(timeline_free)

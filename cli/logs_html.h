/*
 * The journal as a page: what became of each host's ports, a box to tick for each kind, and a row
 * that unfolds for each record. Of many that are alike, the first stand for the rest.
 */
#pragma once

#include <stdio.h>

#include "runtime/lib/wire/journal_record.h"

enum { LOGS_HTML_GROUPS = 11 };

struct logs_html {
	struct journal_records rows;
	size_t counts[LOGS_HTML_GROUPS], total;
	json_t *alike;   /* how many records there are of each likeness */
	json_t *hosts;   /* by host and outcome, the texts of its ports */
	size_t unlisted; /* records of further hosts */
};

void logs_html_add(struct logs_html *page, const struct journal_record *record);

/* `is_partial` if some records were not added. */
void logs_html_print(const struct logs_html *page, FILE *out, const char *subject, bool is_partial);

void logs_html_free(struct logs_html *page);
#define auto_logs_html cleanup_with(logs_html_free)

/* The journal as a page: a box to tick for each kind, and a row that unfolds for each record. */
#pragma once

#include <stdio.h>

#include "runtime/lib/wire/journal_record.h"

/* `is_partial` if some records were left out. */
void logs_html_print(FILE *out, const char *sandbox, const struct journal_records *records,
		     bool is_partial);

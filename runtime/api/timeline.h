/*
 * Journal records for people. Much of their text is the workload's, so whoever shows it escapes
 * it.
 */
#pragma once

#include <stdio.h>

#include "runtime/lib/base/json.h"

/* It was denied, or would be but for audit. */
bool timeline_is_denial(const json_t *record);

/* What happened, without its time and kind. */
char *timeline_words(const json_t *record) never_null;

/* A whole page of an array of records. `is_partial` if some were left out. */
void timeline_page(FILE *out, const char *sandbox, const json_t *records, bool is_partial);

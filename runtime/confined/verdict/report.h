/* The three forms of a report. docs/inspect.md has the schema of the first. */
#pragma once

#include <stdio.h>

#include "runtime/confined/verdict/findings.h"

void report_json(FILE *out, const struct story *story, const struct findings *findings);
void report_summary(FILE *out, const struct story *story, const struct findings *findings);
void report_page(FILE *out, const struct story *story, const struct findings *findings);

/* What the verdict means, in a sentence. */
const char *report_meaning(const struct story *story, const struct findings *findings) never_null;

/* What the kernel sees and what only hooks do, how much was seen, and each run. */
json_t *report_coverage(const struct story *story, const struct findings *findings) never_null;

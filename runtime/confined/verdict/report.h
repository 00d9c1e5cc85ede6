/* The three forms of a report. docs/inspect.md has the schema of the first. */
#pragma once

#include <stdio.h>

#include "runtime/confined/verdict/findings.h"

typedef void reporter(FILE *out, const struct timeline *timeline, const struct findings *findings);
reporter report_json, report_summary, report_page;

/* What the verdict means, in a sentence. Whoever prints it has to escape it. */
char *report_meaning(const struct timeline *timeline, const struct findings *findings) never_null;

/* What is seen by the kernel, what only by hooks, and what not at all */
extern const struct coverage {
	const char *key, *heading; /* in JSON, and on the page */
	const char *items[6];      /* they end in NULL */
} report_coverage[3];

/* Steps and runs, as JSON and in words. Whoever prints the words has to escape them. */
#pragma once

#include "runtime/confined/verdict/timeline.h"

enum { PAYLOAD_SHOWN_MAX = 4096 };

json_t *describe_step(const struct timeline *timeline, uint32_t number) never_null;

/* What was done, without who did it. */
char *describe_action(const struct timeline *timeline, uint32_t number) never_null;

/* "python3 (12)" */
char *describe_process(const struct timeline *timeline, uint32_t number) never_null;

/* Both, on one line of bounded length. */
char *describe_line(const struct timeline *timeline, uint32_t number) never_null;

/* The start of what a step sent. */
struct span describe_payload(const struct timeline *timeline, uint32_t number);

char *describe_run(const struct timeline *timeline, size_t index) never_null;
double describe_milliseconds(const struct timeline *timeline, uint32_t number);

/* With ~ for the home, and nothing for the workspace. */
struct short_path {
	char text[200];
};
struct short_path describe_path(const char *path);

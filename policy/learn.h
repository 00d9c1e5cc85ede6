/*
 * From a journal's records to the narrowest rules that cover them. Pure. The records are hostile.
 */
#pragma once

#include "runtime/lib/base/json.h"

enum {
	LEARNED_PATHS_MAX = 50
}; /* for one method on one host; past it, their common folder is used */

/* `seen` is an object that gathers what has been attempted. */
void learn_record(json_t *seen, const json_t *record);

/* Adds [egress] sections as INI. */
void learn_render(struct buffer *out, json_t *seen);

/*
 * From a journal's records to the narrowest rules that cover them. Pure. The records are hostile.
 */
#pragma once

#include "policy/policy.h"

/* For one method on one host. Past it, their common folder is used. */
enum { LEARNED_PATHS_MAX = 50 };

/* `seen` is an object that gathers what has been attempted. */
void learn_record(json_t *seen, const json_t *record);

struct learned {
	size_t denied;   /* sections for attempts that were denied */
	size_t left_out; /* sections that a policy has no room for */
};

/* Adds a policy as INI. How to reach each host is taken from `policy`. */
struct learned learn_render(struct buffer *out, json_t *seen, const struct policy *policy);

/* Whether a rule can name exactly that request. */
bool learn_can_spell(const char *method, const char *path);

/* Changing a policy document by host, as `policy allow` and `policy revoke` do. Pure. */
#pragma once

#include "policy/document.h"

/*
 * `target` is HOST or HOST:PORTS. Adds the section named after it, or amends the one that there is.
 * With a `name` it is a new section of that name. `settings` are its further keys, as KEY=VALUE.
 */
int edit_allow(json_t *document, const char *target, const char *name,
	       const struct strings *settings, struct error *err);

/*
 * Takes the host, or those ports of it, out of each section that lists it. Fails if it still
 * passes.
 */
int edit_revoke(json_t *document, const char *target, struct error *err);

enum { EDIT_VALUE_BYTES_MAX = 4096 };

/* Checks a value for an [egress] key, and that it would read back the same from a line of INI. */
int edit_check_value(const char *key, const char *value, struct error *err);

/* The heading for a part of a section that is split off for one host. */
char *edit_part_heading(const char *heading, const char *host) never_null;

/* Whether some host and port are covered by both. */
bool edit_sections_overlap(const struct egress_section *a, const struct egress_section *b);

/* Removes the sections that edit_allow has made. */
void edit_forget_allowed(json_t *document);

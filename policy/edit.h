/* Changing a policy document by host, as `policy allow` and `policy revoke` do. Pure. */
#pragma once

#include "policy/document.h"

/*
 * `target` is HOST or HOST:PORTS. Adds the section named after it, or amends the one that there is.
 * `settings` are its further keys, as KEY=VALUE.
 */
int edit_allow(json_t *document, const char *target, const struct strings *settings,
	       struct error *err);

/* Takes the host, or those ports of it, out of each section that lists it. Fails if it still
 * passes. */
int edit_revoke(json_t *document, const char *target, struct error *err);

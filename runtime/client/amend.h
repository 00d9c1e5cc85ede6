/* Changing a sandbox's policy. A change is stored and put in force whole, or not at all. */
#pragma once

#include "runtime/client/session.h"

/* Sets *ret_needs_restart if the running sandbox keeps some part of the old policy. */
int amend_replace(struct session *session, const struct policy *policy, const char *source,
		  bool *ret_needs_restart, struct error *err);

/*
 * Adds the section named after `target`, which is HOST or HOST:PORTS, or amends the one that there
 * is. `settings` are its further keys, as KEY=VALUE.
 */
int amend_allow(struct session *session, const char *target, const struct strings *settings,
		struct error *err);

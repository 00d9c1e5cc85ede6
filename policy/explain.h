/*
 * Rulings in words: why, and what would change it. A host has been validated by the time it gets
 * here, so a command printed by these can be pasted into a shell.
 */
#pragma once

#include "policy/decide.h"

/* `sandbox` is NULL where there is no lasting sandbox to change; the fix is then an edit. */

char *explain_ruling(const struct ruling *ruling, const struct request *request) never_null;
char *explain_fix(const struct ruling *ruling, const struct request *request, const char *sandbox)
	never_null;

/* For a connection that no section names */
char *explain_refusal(const struct destination *to) never_null;
char *explain_refusal_fix(const struct destination *to, const char *sandbox) never_null;

/* For an allowed host whose address is not */
char *explain_address(const struct destination *to, struct address address, bool is_this_machine)
	never_null;
char *explain_address_fix(const struct destination *to, struct address address, enum access access,
			  const char *sandbox) never_null;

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

/* For a connection that is not inspected */
char *explain_tcp(const struct ruling *ruling, const struct destination *to) never_null;
char *explain_tcp_fix(const struct ruling *ruling, const struct destination *to,
		      const char *sandbox) never_null;

/* For a name that was only looked up, so that its port is not known */
char *explain_name_fix(const struct host *name, const char *sandbox) never_null;

/* Whether a connection that nothing is known about is more likely HTTP than not. */
bool explain_looks_like_http(const struct host *host, uint16_t port, const char *program);

/* For an allowed host whose address is not */
char *explain_address(const struct destination *to, struct address address, bool is_this_machine)
	never_null;
char *explain_request_address_fix(const struct ruling *ruling, const struct request *request,
				  struct address address, const char *sandbox) never_null;
char *explain_address_fix(const struct ruling *ruling, const struct destination *to,
			  struct address address, const char *sandbox) never_null;

/* How to reach the server itself at a port that is inspected */
char *explain_scan_fix(const struct destination *to, const char *sandbox) never_null;

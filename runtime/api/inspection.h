/* Runs untrusted code in a throwaway sandbox that records what it does, and gives a verdict. */
#pragma once

#include "policy/policy.h"
#include "runtime/api/session.h"
#include "runtime/lib/wire/inspection_facts.h"

enum { INSPECTION_TIMEOUT_MS = 60 * 1000 };

struct inspection_request {
	enum inspection mode;
	const char *folder, *script; /* on the host; at most one */
	const char *script_name;     /* inside; NULL for the name that it has */
	struct strings argv; /* a script's arguments, or the command to run in place of scripts */
	const char *setup;   /* a shell's command line, to run first; may be NULL */
	bool is_mcp;         /* the script or the command is a server */
	struct strings accepted; /* rules */
	struct strings variables;
	const struct policy *policy; /* NULL for the mode's own */
	bool trims_policy; /* its writable grants and a waived broker are left out, not refused */
	const char *agent;
	uint64_t timeout_ms; /* for each script */
	bool fake_variables;
	void (*warn)(const char *path, const char *why); /* of what cannot be copied; may be NULL */

	int input;        /* borrowed, to pass on to each script; may be -1 */
	int report, page; /* borrowed, to write to; the second is for HTML and may be -1 */
	struct report_format format;
};

/* Refuses a rule that cannot be accepted. inspection_run does so too. */
int inspection_check(const struct inspection_request *request, struct error *err);

/* Makes the sandbox, runs the code, deletes the sandbox and reports. Returns an enum verdict, or
 * -1. */
int inspection_run(struct session *session, const struct inspection_request *request,
		   struct error *err);

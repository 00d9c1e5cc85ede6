/* Running untrusted code in a throwaway sandbox that records what it does, and judging that. */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/wire/evidence.h"

enum { INSPECTION_TIMEOUT_MS = 60 * 1000 };

struct inspection_request {
	enum inspection mode;
	const char *folder, *script; /* on the host; at most one */
	const char *script_name;     /* inside; NULL for the name that it has */
	const struct strings
		*argv; /* a script's arguments, or the command in place of a folder's scripts */
	const struct strings *variables;
	const struct policy *policy; /* NULL for the mode's own */
	const char *agent;
	uint64_t timeout_ms; /* for each script */
	bool fake_variables;
	void (*warn)(const char *path, const char *why); /* of what cannot be copied; may be NULL */
};

struct inspection_report {
	int out, page; /* borrowed; the second may be -1 */
	bool as_json;

	/* Of the summary */
	bool with_payloads, is_coloured;
	unsigned width;
};

/* Returns 0 for SAFE, EXIT_SUSPICIOUS or EXIT_DANGEROUS, or -1. */
int inspection_run(struct session *session, const struct inspection_request *request,
		   const struct inspection_report *report, struct error *err);

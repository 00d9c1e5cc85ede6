/*
 * cordon-pilot works a sandbox's browser or desktop from the inside, so that all which parses a
 * page's or a window's bytes is confined with them. It is a command like any other: it has no power
 * that the workload lacks, and nothing outside trusts it.
 *
 *   cordon-pilot serve DEVICE      a job that owns Chromium or Xvfb, and obeys orders in turn
 *   cordon-pilot DEVICE LABEL...   passes that one order from standard input, and prints the result
 *
 * An order is {"timeout_ms": N, "words": [ACTION, PARAMETER...]}.
 * LABEL is only for the journal. The second form exits with EXIT_NOT_FOUND if nothing serves.
 */
#pragma once

#define PILOT_NAME "cordon-pilot"

/* Classic X programs have their layout here. A copy spares every other sandbox one more mount. */
#define X_DEFAULTS_OUTSIDE "/etc/X11/app-defaults"
#define X_DEFAULTS_INSIDE "/tmp/.cordon-app-defaults"

enum {
	PILOT_ORDER_MAX = 1 << 20,
	PILOT_TEXT_MAX = 256 << 10, /* a longer text is cut, and says so */
	PILOT_RESULT_MAX = 12 << 20,
	PILOT_GRACE_MS = 3000, /* past the timeout, in which to say what took so long */
};

/*
 * The GUI driver, cordon-pilot, works a sandbox's browser or desktop from the inside, so that all
 * which parses a page's or a window's bytes is confined with them. It is a command like any other:
 * it has no power that the workload lacks, and nothing outside trusts it.
 *
 *   cordon-pilot serve DEVICE      a job that owns Chromium or Xvfb, and serves requests in turn
 *   cordon-pilot DEVICE LABEL...   passes it one request from standard input, and prints the result
 *
 * A request is {"timeout_ms": N, "words": [ACTION, PARAMETER...]}.
 * LABEL is only for the journal. The second form exits with EXIT_NOT_FOUND if nothing serves.
 */
#pragma once

#define GUI_DRIVER_NAME "cordon-pilot"
#define PNG_SIGNATURE "\x89PNG\r\n\x1a\n"

/* Classic X programs have their layout here. A copy spares every other sandbox one more mount. */
#define X_DEFAULTS_OUTSIDE "/etc/X11/app-defaults"
#define X_DEFAULTS_INSIDE "/tmp/.cordon-app-defaults"

enum {
	GUI_REQUEST_MAX = 1 << 20,
	GUI_TEXT_MAX = 256 << 10, /* a longer text is cut, and says so */
	GUI_RESULT_MAX = 12 << 20,
	GUI_GRACE_MS = 3000, /* past the timeout, in which to say what took so long */
};

/* What can be done with a sandbox's browser or desktop, as tables that each front end offers. */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/base/buffer.h"

enum { ACTION_TIMEOUT_MS = 30 * 1000, ACTION_PARAMETERS_MAX = 2 };

struct action {
	const char *name; /* NULL ends a table */
	const char *summary;
	struct action_parameter {
		const char *name, *summary;
		enum {
			PARAMETER_TEXT,
			PARAMETER_NUMBER,
			PARAMETER_WORDS /* all that remain */
		} type;
	} parameters[ACTION_PARAMETERS_MAX]; /* those that have a name, and all are required */
	enum { YIELDS_TEXT, YIELDS_PNG } yields;
};

struct action_request {
	const struct action *action;
	const struct strings *words; /* the parameters' values, in order */
	uint64_t timeout_ms;
};

extern const struct action browser_actions[], desktop_actions[];

/* After session_find. Each starts what it needs, and adds what the action yields to `result`. */
typedef int action_runner(struct session *session, const struct action_request *request,
			  struct buffer *result, struct error *err);
action_runner browser_act, desktop_act;

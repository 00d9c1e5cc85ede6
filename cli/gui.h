/* What 'browser' and 'desktop' share: NAME ACTION [PARAMETER...] [FILE], read by a table. */
#pragma once

#include "cli/command.h"
#include "runtime/api/action.h"

struct performer {
	const struct action *actions;
	int (*act)(struct session *session, const struct action_request *request,
		   struct buffer *result, struct error *err);
};

int perform(struct performer performer, struct arguments *arguments, struct session *session,
	    struct error *err);

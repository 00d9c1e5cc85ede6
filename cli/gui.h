/* What 'browser' and 'desktop' share: NAME ACTION [PARAMETER...] [FILE], read by a table. */
#pragma once

#include "cli/command.h"
#include "runtime/api/action.h"

int gui_run(const struct action *actions, action_runner *act, struct arguments *arguments,
	    struct session *session, struct error *err);

/* Starting a program in a session of its own. */
#pragma once

#include <sys/types.h>

#include "runtime/lib/base/json.h"

enum { LAUNCH_FDS = 4 };

struct launching {
	struct strings argv;
	const char *folder;   /* as call_resolve takes it */
	json_t *variables;    /* beside the sandbox's; may be NULL */
	int fds[LAUNCH_FDS];  /* what it gets under each number, or -1 */
	const char *terminal; /* the path of one for its first three, or NULL */
};

int launch_program(const struct launching *launching, pid_t *ret_pid, struct error *err);

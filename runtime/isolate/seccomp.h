/* Loads the system call filters, which filters/ defines and the build compiles. */
#pragma once

#include "runtime/base/error.h"

enum filter {
	FILTER_SANDBOX,         /* the allow-list; hands connect() to a listener */
	FILTER_SANDBOX_TRACING, /* the same with ptrace */
	FILTER_COMMAND,         /* on top of those: shields init and the command's tag */
	FILTER_EGRESS,
	FILTER_COUNT,
};

/* With `ret_listener`, also yields the descriptor on which notifications arrive. */
int seccomp_confine(enum filter filter, int *ret_listener, struct error *err);

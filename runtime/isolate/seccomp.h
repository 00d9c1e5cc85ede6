/* Loads the system call filters, which filters/ defines and the build compiles. */
#pragma once

#include "runtime/base/error.h"

enum filter {
	/* The allow-list. These four are FILTER_SANDBOX with either or both of the two bits. */
	FILTER_SANDBOX,
	FILTER_TRACING = 1 << 0,
	FILTER_UNBROKERED = 1 << 1, /* connect() goes to no listener */
	FILTER_TRACING_UNBROKERED,
	FILTER_COMMAND, /* on top of those: shields init and the command's tag */
	FILTER_EGRESS,
	FILTER_IMAGE,
	FILTER_COUNT,
};

/* With `ret_listener`, also yields the descriptor on which notifications arrive. */
int seccomp_confine(enum filter filter, int *ret_listener, struct error *err);

/* Loads the system call filters, which filters/ defines and the build compiles. */
#pragma once

#include "runtime/lib/base/error.h"

enum filter {
	/* The allow-list, with any of these bits */
	FILTER_SANDBOX,
	FILTER_TRACING = 1 << 0,
	FILTER_UNBROKERED = 1 << 1, /* connect() goes to no listener */
	FILTER_SET_ID = 1 << 2,     /* where no folder of the host is writable */
	FILTER_VARIANTS = 1 << 3,

	FILTER_UNDER_WATCH = FILTER_VARIANTS, /* the allow-list, to go beneath FILTER_WATCH */

	/* On top of those */
	FILTER_WATCH,   /* hands the calls of an inspected sandbox to its tracer */
	FILTER_COMMAND, /* shields init and the command's tag */
	FILTER_ROOT,    /* changing owners and ids seems to work, though there is only one */
	FILTER_PINNED,  /* the processors cannot be chosen */

	FILTER_EGRESS,
	FILTER_IMAGE,
	FILTER_TRACER,
	FILTER_VERDICT,
	FILTER_COUNT,
};

/* With `ret_listener`, also yields the descriptor on which notifications arrive. */
int seccomp_confine(enum filter filter, int *ret_listener, struct error *err);

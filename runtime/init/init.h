/*
 * PID 1 of a sandbox. It builds the root and confines itself once; every command is its child, so
 * none can be confined differently. It obeys the keeper and trusts nothing in the sandbox.
 */
#pragma once

#include "runtime/isolate/rootfs.h"

struct init_plan {
	const struct policy *policy;
	struct identity identity;
	struct rootfs rootfs;
	bool landlock; /* false only where the policy waives it */
	int keeper;    /* the socket; one byte on it says that the ids are mapped */
	char **argv;   /* the keeper's, to be wiped */
};

/* Call in the child of namespaces_fork. Answers MSG_READY or MSG_ERROR. */
_Noreturn void init_main(struct init_plan *plan);

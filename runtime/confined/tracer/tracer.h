/*
 * The tracer: a child of the keeper that is told of an inspected sandbox's system calls through
 * seccomp, records them, and lets them go on. It lives in the sandbox's user and mount namespaces,
 * so a path means to it what it does to the workload, and it can reach no other. The workload
 * cannot see it.
 *
 * It waits on the listener alone, so the kernel can switch straight to it from the caller and back.
 * A connect() it passes to the keeper, which answers it. If it dies, every watched call fails.
 */
#pragma once

#include <linux/seccomp.h>

#include "runtime/confined/tracer/tracee.h"
#include "runtime/lib/isolate/namespaces.h"

/* A connect() call, as it goes down the pipe to the keeper. */
struct passed_call {
	struct seccomp_notif call;
	uint32_t process;
};

struct tracer {
	int listener, keeper; /* the second is that pipe */
	struct namespaces namespaces;
	struct identity identity;
	struct tracees tracees;
};

/* Call in a child. */
_Noreturn void tracer_main(struct tracer *tracer);

/* Running one of the host's programs, found on the caller's PATH. */
#pragma once

#include <sys/types.h>

#include "runtime/base/error.h"
#include "runtime/base/span.h"

struct program {
	const char *name;
	pid_t pid;
	int input, output; /* our ends of its standard input, and of its output and errors */
};

/* Fails with the code ENOENT if there is no such program. */
int program_start(struct program *program, const char *const *argv, char *const *environment,
		  struct error *err);

/* Returns -1 and leaves errno to be given no more. */
typedef int program_reader(void *context, struct span piece);

/* Ends its input, passes on what it prints, and waits. It is a failure unless it exits with 0. */
int program_finish(struct program *program, program_reader *take, void *context, struct error *err);

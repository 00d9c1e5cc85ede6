/* Running one of the host's programs, and reading what it prints. */
#pragma once

#include <sys/types.h>

#include "runtime/lib/base/error.h"
#include "runtime/lib/base/span.h"

struct program {
	const char *name;
	pid_t pid;
	int input, output; /* our ends of its standard input, and of its output and errors */
};

/* Descriptors for it to have instead. With -1, input is a pipe, and errors go with the output. */
struct program_streams {
	int input, errors;
};

/* argv[0] is the program's path. The caller has set `name`, which is for messages. */
int program_start(struct program *program, char *const *argv, char *const *environment,
		  struct program_streams streams, struct error *err);

/* Returns -1 and leaves errno to be given no more. */
typedef int program_reader(void *context, struct span piece);

/* Ends its input, passes on what it prints, and waits. It is a failure unless it exits with 0. */
int program_finish(struct program *program, program_reader *take, void *context, struct error *err);

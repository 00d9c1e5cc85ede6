/* Running one of the host's programs, and reading what it prints. It forks. */
#pragma once

#include <sys/types.h>

#include "runtime/lib/base/error.h"
#include "runtime/lib/base/span.h"

struct program {
	const char *name;
	pid_t pid;
	int input, output; /* our ends of its standard input, and of its output and errors */
};

struct program_streams {
	/* Descriptors to use instead. With -1, input is a pipe, and errors go with the output. */
	int input, errors;
	uint64_t file_bytes_max; /* for any one file that it writes; 0 for our limit */
	bool dies_with_us;
};

/*
 * An argv[0] with no slash is looked for in the PATH of `environment`. The caller has set `name`,
 * which is for messages. After a success, call program_wait or program_finish.
 */
int program_start(struct program *program, char *const *argv, char *const *environment,
		  struct program_streams options, struct error *err);

/* Closes both pipes and waits. Returns the exit code, or 128 plus the signal. */
int program_wait(struct program *program);

/* Returns -1 and leaves errno to be given no more. */
typedef int program_reader(void *context, struct span piece);

/* Ends its input, passes on what it prints, and waits. It is a failure unless it exits with 0. */
int program_finish(struct program *program, program_reader *take, void *context, struct error *err);

/* The GUI driver's children. What they print is its job's output, and its main loop reaps them. */
#pragma once

#include "runtime/lib/base/error.h"
#include "runtime/lib/base/span.h"

enum { SUBPROCESS_FDS = 5 };

struct subprocess {
	int pid, pidfd; /* the second is -1 if there is none */
};

/*
 * `fds`, where not 0, exec_child the descriptors of their index. With `tied` the child dies when
 * the driver does. A missing program has the code ENOENT.
 */
int subprocess_start(struct subprocess *child, const char *const *argv,
		     const int fds[SUBPROCESS_FDS], bool tied, struct error *err);

bool subprocess_ends_within(const struct subprocess *child, int milliseconds);

/* Kills it if it still runs, and yields its exit code. */
int subprocess_finish(struct subprocess *child);

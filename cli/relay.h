/*
 * Runs a command on the caller's standard streams, signals and terminal. None of the caller's
 * descriptors enters the sandbox: every byte is carried across.
 */
#pragma once

#include "runtime/api/exec.h"
#include "runtime/lib/files/pump.h"

struct relay_options {
	bool raw;                 /* pass every escape sequence to the user's terminal */
	struct capture *captures; /* two, for the output and the errors; NULL to pass them on */
};

/*
 * Returns when the command has ended and what it wrote is passed on, whoever else holds its pipes.
 */
int relay_run(struct session *session, const struct exec_request *request,
	      const struct relay_options *options, struct exec_result *result, struct error *err);

/* Runs a command away from the caller's own streams, and keeps what it writes. */
#pragma once

#include "runtime/client/exec.h"
#include "runtime/client/pump.h"

/* `captures` are two, for the output and the errors. */
int capture_run(struct session *session, const struct exec_request *request, struct span input,
		struct capture *captures, struct exec_result *result, struct error *err);

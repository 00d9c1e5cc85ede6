/*
 * Carries a call of envd's or the interpreter's to a command inside; see lib/wire/envd.h. The
 * workload can take that command's place, so its reply is only framed, and passed to its own
 * client.
 */
#pragma once

#include "runtime/frontends/serve/request.h"

/* The request has been let in, and its sandbox is awake. */
void call_relay_start(struct request *request);

/* Takes the two pipes. */
void call_relay_begin(struct request *request, int input, int output);

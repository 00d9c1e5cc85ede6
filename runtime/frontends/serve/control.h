/* E2B's control plane: the routes that a key opens. */
#pragma once

#include "runtime/frontends/serve/request.h"

/* The request has been let in. */
request_handler control_route;

/*
 * A command wakes a sandbox, and one that counts as paused has no timeout. So call this just before
 * ordering one: it resumes a sandbox that asked for that, or else makes the reply and returns
 * false.
 */
bool control_wake(struct request *request);
void control_refuse_paused(struct request *request);

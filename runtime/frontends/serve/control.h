/* E2B's control plane: the routes that a key opens. */
#pragma once

#include "runtime/frontends/serve/request.h"

/* The request has been let in. */
request_handler control_route;

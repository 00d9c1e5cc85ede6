/* Who may come in, and where to: the control plane for a key, and a sandbox's ports for its token.
 */
#pragma once

#include "runtime/frontends/serve/request.h"

request_handler router_route;

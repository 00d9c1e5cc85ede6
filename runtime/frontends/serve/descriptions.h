/* Sandboxes and snapshots as the protocol describes them, and lists of those across the fleet. */
#pragma once

#include "runtime/frontends/serve/registry.h"
#include "runtime/frontends/serve/request.h"

/* With the hash of its key, it includes the tokens. */
json_t *describe_served(const struct served *served, const char *key_hash) never_null;

request_handler list_served;

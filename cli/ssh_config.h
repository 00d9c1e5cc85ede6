/* What the user's ssh makes of a sandbox's host name. */
#pragma once

#include "runtime/lib/base/error.h"

/* Fails unless the block of `ssh-config` is in force for `host`. Warns of what overrides it. */
int ssh_config_check(const char *host, struct error *err);

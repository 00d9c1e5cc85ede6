/* What a sandbox may be called. Its name is also a folder's, and its host name. */
#pragma once

#include <stdbool.h>

#include "runtime/lib/base/error.h"

enum { SANDBOX_NAME_MAX = 63 };

bool sandbox_name_is_valid(const char *name);
int sandbox_check_name(const char *name, struct error *err);

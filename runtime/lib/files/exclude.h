/* The patterns of a policy's `exclude`: a name at any depth, or a path from the top. */
#pragma once

#include "runtime/lib/base/memory.h"

/* `path` is from the top of what is copied, and "" for the top itself. */
bool exclude_matches(const struct strings *patterns, const char *path, const char *name,
		     bool is_folder);

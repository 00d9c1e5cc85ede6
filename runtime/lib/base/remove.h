/* Removes a tree that hostile code may have shaped: of any depth, with any modes and links. */
#pragma once

#include "runtime/lib/base/error.h"

/* Removes the folder `name` in `parent` and all in it, if it is there. Follows no link. */
int remove_tree(int parent, const char *name, struct error *err);

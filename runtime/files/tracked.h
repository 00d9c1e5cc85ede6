/* The paths in a git index, which no .gitignore applies to. The file may be hostile. */
#pragma once

#include "runtime/base/memory.h"

/* Adds them, and leaves the list sorted. One that cannot be read has none. */
void tracked_read(struct strings *tracked, int folder, const char *file);

/* Whether the path, or anything in it, is among them. */
bool tracked_has(const struct strings *tracked, const char *path);

/* The same for the checkout `folder`, whose path is `path`. It may be a worktree or a submodule. */
void tracked_read_checkout(struct strings *tracked, int folder, const char *path);

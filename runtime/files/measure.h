/* How much of the disk a sandbox's own files take. */
#pragma once

#include <stdint.h>

#include "runtime/base/error.h"

/* Adds what the tree at `name` takes to *bytes. Fails with EACCES at a folder that is closed. */
int measure_tree(int parent, const char *name, uint64_t *bytes, struct error *err);

/* The same for the workspace, home and layer in a sandbox's folder. */
int measure_sandbox(int folder, uint64_t *bytes, struct error *err);

/* As measure_sandbox, and closed folders are no obstacle. */
int measure_as_owner(int folder, uint64_t *ret_bytes, struct error *err);

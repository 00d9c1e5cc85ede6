/* How much of the disk a sandbox's own files take. */
#pragma once

#include <stdint.h>

#include "runtime/base/error.h"
#include "runtime/isolate/owner.h"

/* Adds what the workspace, home and layer in a sandbox's folder take. Fails with EACCES at a folder
 * that is closed. */
int measure_sandbox(int folder, uint64_t *bytes, struct error *err);

/* The same as an owner_task: `folder` points to the descriptor, and the answer is the bytes. */
owner_task measure_task;

/* As measure_sandbox, and closed folders are no obstacle. */
int measure_as_owner(int folder, uint64_t *ret_bytes, struct error *err);

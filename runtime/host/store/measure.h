/* How much of the disk a sandbox's own files take, even those in folders closed to their owner. */
#pragma once

#include "runtime/lib/isolate/owner.h"

/* For owner_start. Its context points to the sandbox's folder, and it answers with the bytes. */
owner_task measure_task;

/* Measures the folders in `parts`, which ends in NULL, and waits for the result. */
int measure_as_owner(int folder, const char *const *parts, uint64_t *ret_bytes, struct error *err);

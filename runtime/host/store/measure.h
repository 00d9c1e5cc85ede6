/* How much of the disk a sandbox's own files take. */
#pragma once

#include <stdint.h>

#include "runtime/lib/base/error.h"
#include "runtime/lib/isolate/owner.h"

/* Answers with the bytes that a sandbox's parts take. Its context points to the folder. */
owner_task measure_task;

/* The same at once, for a list that ends in NULL. A folder that is closed to its owner is no
 * obstacle. */
int measure_as_owner(int folder, const char *const *parts, uint64_t *ret_bytes, struct error *err);

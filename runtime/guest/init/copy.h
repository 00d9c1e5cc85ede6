/*
 * The sandbox's end of a copy. It runs as a child of init, confined like any command, so a path
 * means what it would to the workload and reaches no further.
 */
#pragma once

#include "runtime/lib/wire/spawn.h"

/* Returns its exit code. lib/wire/protocol.h says what goes over its standard streams. */
int copy_main(const struct spawn *spawn);

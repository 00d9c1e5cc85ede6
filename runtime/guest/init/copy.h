/*
 * The sandbox's end of a copy. It runs as a child of init, confined like any command, so a path
 * means what it would to the workload and reaches no further.
 */
#pragma once

#include "runtime/lib/wire/spawn.h"

enum { INNER_PEER_LEFT = 3 }; /* an exit code: the other end failed first, and knows why */

/*
 * Speaks the wire on standard input or output. Standard error carries pairs of C strings: a path
 * and why it was left out, or "" and why the copy failed.
 */
int inner_main(const struct spawn *spawn);

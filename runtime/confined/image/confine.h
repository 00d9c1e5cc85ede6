/* cordon-image parses what strangers wrote, so before it does it gives up all that it can. */
#pragma once

#include "runtime/lib/base/error.h"

/*
 * Becomes the user who will own the image, and can then read only `source` and write only `work`.
 * From here on the process dies with its parent. `base` is the image beneath a source that is a
 * sandbox's layer, or -1.
 */
int confine_unpacker(int source, int base, int work, struct error *err);

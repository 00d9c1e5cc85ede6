/*
 * A root made of an image. From the top: the sandbox's own layer, a few files of Cordon's, and the
 * image, which is shared and never written.
 */
#pragma once

#include "runtime/lib/base/memory.h"

/* Adds the absolute paths at which Cordon puts something of its own over an image. */
void overlay_list_own(struct strings *paths);

/*
 * *root is the current folder, a tmpfs with /dev, /proc, /sys and the temporary folders. It is
 * replaced by the overlay, which keeps those. `lower` and `layer` are detached trees.
 */
int overlay_lay(int *root, int lower, int layer, const char *hostname, struct error *err);

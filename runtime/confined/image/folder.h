/* A folder of the host's, or a sandbox's root, as a source. No link in it is followed, and no mount
 * entered. */
#pragma once

#include <sys/stat.h>

#include "runtime/confined/image/digest.h"
#include "runtime/confined/image/tree.h"
#include "runtime/confined/image/upper.h"

/* Copies all but the folder `avoided`. The digest is of the entries, sorted by name. */
int folder_copy(int source, const struct stat *avoided, struct tree *tree,
		struct digits *ret_digest, struct error *err);

/* Copies an image's root, and then a sandbox's layer over it, as that sandbox sees the two. */
int folder_flatten(int base, int layer, const struct upper *upper, struct tree *tree,
		   struct digits *ret_digest, struct error *err);

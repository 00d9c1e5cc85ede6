/* A folder of the host's as a source. No link in it is followed, and no mount entered. */
#pragma once

#include <sys/stat.h>

#include "runtime/confined/image/digest.h"
#include "runtime/confined/image/tree.h"

/* Copies all but the folder `avoided`. The digest is of the entries, sorted by name. */
int folder_copy(int source, const struct stat *avoided, struct tree *tree,
		struct digits *ret_digest, struct error *err);

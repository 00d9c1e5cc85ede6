/* Tar archives. libarchive only parses them: what is written, and where, is up to tree.c. */
#pragma once

#include "runtime/confined/image/input.h"
#include "runtime/confined/image/tree.h"

/* Opens the input and reads all of it. In a layer, and only there, some names are whiteouts. */
int tar_unpack(struct input *input, struct tree *tree, bool is_layer, struct digits *ret_digest,
	       struct error *err);

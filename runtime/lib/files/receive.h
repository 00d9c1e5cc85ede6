/*
 * Reads a file or a tree off the wire and writes it. The stream may be hostile: its names are
 * single components, each opened from its folder's descriptor without following a link; the top one
 * is chosen here and not by the stream; and no owner, set-id bit or special file can be expressed.
 */
#pragma once

#include "runtime/lib/files/tree_stream.h"

enum placing {
	PLACE_AS_CP = 0,              /* into the destination if it is a folder, else as it */
	PLACE_INTO_FOLDER = 1 << 0,   /* the destination has to be a folder */
	PLACE_MAKE_PARENTS = 1 << 1,  /* missing folders above it are made */
	PLACE_DISTRUST_LINK = 1 << 2, /* the destination may be a link that a sandbox planted */
};

/* `name` is the source's last component; "." merges a folder's contents into the destination. */
int receive_tree(struct wire *wire, const char *destination, const char *name, unsigned placing,
		 struct error *err);

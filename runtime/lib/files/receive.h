/*
 * Makes a file or a tree from the stream of tree_stream.h, which may be hostile. Each name in it is
 * one component, opened from its folder's descriptor without following a link. The caller chooses
 * the top name, and the stream has no way to express an owner, a set-id bit or a special file.
 */
#pragma once

#include "runtime/lib/files/tree_stream.h"

enum placing {
	PLACE_AS_CP = 0,              /* into the destination if it is a folder, else as it */
	PLACE_INTO_FOLDER = 1 << 0,   /* the destination has to be a folder */
	PLACE_MAKE_PARENTS = 1 << 1,  /* missing folders above it are made */
	PLACE_DISTRUST_LINK = 1 << 2, /* the destination may be a link that a sandbox planted */
	PLACE_CONTENTS = 1 << 3,      /* of a folder, only what it holds goes there */
};

/* `name` is the source's last component; "." merges a folder's contents into the destination. */
int receive_tree(struct wire *wire, const char *destination, const char *name, unsigned placing,
		 struct error *err);

/*
 * An image of layers. Its ID is the digest of its config, which holds the digest of every layer, so
 * an archive cannot give other content the ID of an image that is trusted.
 */
#pragma once

#include "runtime/confined/image/manifest.h"
#include "runtime/confined/image/tree.h"

/* What cordon-image reports when it is done. */
struct outcome {
	struct digits id;
	const char *kind;
	struct strings environment;
};

/* A layer is checked as it is unpacked, so after a failure the tree is good for nothing. */
int layers_unpack(int layout, const struct manifest *manifest, struct tree *tree,
		  struct outcome *outcome, struct error *err);

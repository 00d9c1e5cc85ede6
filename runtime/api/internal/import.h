/*
 * Turning a source, as images.h describes it, into an image in the store. The source is untrusted,
 * so the confined cordon-image reads it, and can write only work/ in a scratch folder. The record
 * is written here, from what it reports. Importing starts that helper, and skopeo for a registry.
 */
#pragma once

#include "runtime/host/store/image.h"
#include "runtime/lib/base/span.h"
#include "runtime/lib/files/tree_stream.h"

/*
 * Opens the image of `word`, importing it only if it is new, or is an archive or a layout that has
 * changed. `progress` may be NULL. Keep the image open until a sandbox's record names it.
 */
int import_obtain(const struct store *store, const char *word, struct progress *progress,
		  struct image *image, struct error *err);

/* The same, but a plain folder or a registry reference is read again, up to `most` bytes. */
int import_refresh(const struct store *store, const char *word, uint64_t most,
		   struct progress *progress, struct image *image, struct error *err);

/* The root of a sandbox that was made from an image. The descriptors are borrowed. */
struct sandbox_root {
	const char *label;                 /* for the new image's `source` */
	int base, layer;                   /* the image's tree, and overlayfs's upper folder */
	const struct image_record *record; /* the image's */
	struct strings left_out;           /* absolute paths in the layer */
	struct span authority;             /* the sandbox's CA, in PEM */
};

/* Makes an image of it, and opens that. The sandbox has to stand still meanwhile. */
int import_root(const struct store *store, const struct sandbox_root *root, uint64_t most,
		struct progress *progress, struct image *image, struct error *err);

/* Imports nothing. A name comes first, as the folder that it was made from may lie beside it. */
int import_find(const struct store *store, const char *word, struct image *image,
		struct error *err);

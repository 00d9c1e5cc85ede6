/*
 * Finds an image's config and layers in a folder of one of three forms:
 *
 *   oci        index.json leads, perhaps through more indexes, to a manifest in blobs/
 *   docker     manifest.json lists the images that 'docker save' wrote, and their files
 *   registry   manifest.json is the manifest that skopeo fetched, and the blobs lie beside it
 */
#pragma once

#include "runtime/confined/image/blob.h"

enum { INDEX_DEPTH_MAX = 8, LAYERS_MAX = 256 };

struct manifest {
	struct arena arena;
	const char *kind;
	struct blob config;
	LIST(struct blob) layers;
};

void manifest_free(struct manifest *manifest);
#define auto_manifest cleanup_with(manifest_free)

/* Whether the folder is of one of the first two forms, and not a root in its own right. */
bool manifest_is_present(int layout);

/* Reads either of those. `tag` may be "". */
int manifest_read(int layout, const char *tag, struct manifest *manifest, struct error *err);

int manifest_read_pulled(int layout, struct manifest *manifest, struct error *err);

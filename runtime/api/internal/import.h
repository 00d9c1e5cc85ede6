/*
 * Turning a source into an image, in a draft in scratch/. cordon-image reads the source, and can
 * write only the draft's work/; the record is written here, from what it reports.
 */
#pragma once

#include "runtime/api/internal/source.h"
#include "runtime/host/store/image.h"
#include "runtime/lib/files/tree_stream.h"

struct import {
	const struct store *store;
	const struct source *source;
	uint64_t most; /* bytes */
	bool anew;     /* what this source gave before will not do */
	struct progress *progress;
};

/* Opens the image that this source gave before. False if there is none, or it has changed. */
bool import_recall(const struct import *import, struct image *image);

/* If another process is importing the same source, this waits for it and takes its result. */
int import_run(const struct import *import, struct image *image, struct error *err);

/*
 * Fetching an image from a registry. skopeo does it, with the user's environment, credentials and
 * signature policy. What it fetches is trusted no more than any archive.
 */
#pragma once

#include "runtime/lib/files/disk_budget.h"

/* Fills the empty folder at `path` in skopeo's "dir" format, with at most `most` bytes. */
int pull_image(const char *reference, const char *path, uint64_t most, struct progress *progress,
	       struct error *err);

/*
 * What the entries of a sandbox's layer mean. It is overlayfs's upper folder, and hostile: a device
 * 0:0 removes what the image has at its path, and so does a folder that is marked as opaque. What
 * Cordon has put there, and the sandbox's CA, belong to that sandbox alone and to no image.
 */
#pragma once

#include <sys/stat.h>

#include "runtime/lib/base/buffer.h"

enum { BUNDLE_BYTES_MAX = 4 << 20 }; /* a larger file is not searched for the CA */

struct upper {
	const char *image_id;
	struct strings left_out; /* absolute */
	struct span authority;   /* the CA's certificate, in PEM; may be empty */
};

/* Each `path` is absolute. `target` is a link's, or "". */
bool upper_leaves_out(const struct upper *upper, const char *path, const char *target);

/* Whether the folder may be there only to hold something that is left out. */
bool upper_leads_to_left_out(const struct upper *upper, const char *path);

/* Returns 1 if `name` in `parent` removes what lies beneath it, 0 if not, or -1 and leaves errno.
 */
int upper_hides(int parent, const char *name, const struct stat *status);

/* Returns 1 and adds the rest of the file if that holds the CA, 0 if not, or -1 and leaves errno.
 */
int upper_strip_authority(const struct upper *upper, int file, const struct stat *status,
			  struct buffer *rest);

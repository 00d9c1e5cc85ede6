/*
 * Images, as front ends see them. A source is a path, PATH:TAG, an image's name or ID, or a
 * registry reference, tried in that order. Any number of clients may import one source at once.
 */
#pragma once

#include "runtime/api/session.h"
#include "runtime/host/store/image.h"
#include "runtime/lib/files/tree_stream.h"

#define IMAGE_BYTES_DEFAULT ((uint64_t)32 << 30)

/*
 * Opens the image of `source`, importing it only if it is new, or is an archive or a layout that
 * has changed. `progress` may be NULL. Keep the image open until a sandbox's record names it.
 */
int images_obtain(struct session *session, const char *source, struct progress *progress,
		  struct image *image, struct error *err);

struct image_options {
	const char *name; /* may be NULL */
	uint64_t most;    /* bytes */
};

/* As images_obtain, but a plain folder or a registry reference is read again. */
int images_add(struct session *session, const char *source, const struct image_options *options,
	       struct progress *progress, struct image *image, struct error *err);

/* Its record, with the "sandboxes" that use it. */
int images_describe(struct session *session, const struct image *image, json_t **ret_description,
		    struct error *err);

/* An array of those, in the order of their IDs. One whose record is damaged has only an "id". */
int images_list(struct session *session, json_t **ret_images, struct error *err);

/* Leaves *image closed, with the ID of what was deleted. */
int images_delete(struct session *session, const char *source, struct image *image,
		  struct error *err);

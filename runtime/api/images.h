/*
 * Images, as front ends see them. A source is a path, PATH:TAG, an image's name or ID, or a
 * registry reference, tried in that order. Any number of clients may import one source at once.
 * The texts and lists of every result lie in the caller's arena.
 */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/files/tree_stream.h"
#include "runtime/lib/wire/image_record.h"

#define IMAGE_BYTES_DEFAULT ((uint64_t)32 << 30)

struct image_description {
	struct image_record record;
	struct strings sandboxes; /* those that use it */
	bool is_damaged;          /* so only its ID is known */
};

struct image_descriptions {
	struct image_description *items;
	size_t count;
};

struct image_options {
	const char *name;          /* may be NULL */
	uint64_t most;             /* bytes */
	struct progress *progress; /* may be NULL */
};

/* Imports it, unless it is an archive or a layout that has not changed since. It forks. */
int images_add(struct session *session, const char *source, const struct image_options *options,
	       struct image_description *added, struct arena *arena, struct error *err);

/* Makes an image of the root of the session's sandbox, which stands still meanwhile. It forks. */
int images_save(struct session *session, const struct image_options *options,
		struct image_description *saved, struct arena *arena, struct error *err);

bool images_has(struct session *session, const char *source);

/* In the order of their IDs. */
int images_list(struct session *session, struct image_descriptions *list, struct arena *arena,
		struct error *err);

/* Adds its ID to `deleted`. */
int images_delete(struct session *session, const char *source, struct strings *deleted,
		  struct error *err);

json_t *image_description_json(const struct image_description *image) never_null;

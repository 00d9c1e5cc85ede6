/* What is known of an unpacked image, as its image.json holds it, and how IDs and names look. */
#pragma once

#include "runtime/lib/base/record.h"

enum { IMAGE_ID_SHORT = 12, IMAGE_ID_LENGTH = 64, IMAGE_NAME_MAX = 63 };

struct image_record {
	const char *id, *name; /* the name is "" if it has none */
	const char *source, *kind, *created;
	uint64_t bytes, files;
	struct strings environment; /* NAME=VALUE, as whoever made the image chose */
};

extern const struct member image_record_members[];

/* Whether `text` is an ID, or enough of the start of one. */
bool image_is_id(const char *text);
bool image_is_name(const char *text);
int image_check_name(const char *name, struct error *err);

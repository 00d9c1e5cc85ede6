/* What the commands that take an image share. */
#pragma once

#include "runtime/api/images.h"

/* As images_obtain, with progress on a terminal. */
int image_obtain_shown(struct session *session, const char *source, struct image *image,
		       struct error *err);

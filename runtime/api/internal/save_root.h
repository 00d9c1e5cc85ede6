/* Gathers what cordon-image needs to make an image of a sandbox's root, and has it do so. */
#pragma once

#include "runtime/api/images.h"
#include "runtime/host/store/image.h"

/* Opens the new image. The sandbox stands still until that is whole. */
int save_root(struct session *session, const struct image_options *options, struct image *image,
	      struct error *err);

/* Which of the images in an index, or in the list that 'docker save' writes, is the one meant. */
#pragma once

#include "runtime/lib/base/json.h"

/* Fails unless a config or a descriptor's "platform" suits this machine. It may name none. */
int choose_check_platform(const json_t *platform, struct error *err);

/*
 * Picks from an array of descriptors or of saved images. Without a tag all that suit this machine
 * must be one image, unless they are only `variants` of one, of which the first will do.
 */
int choose_image(const json_t *images, const char *tag, bool variants, const json_t **ret_image,
		 struct error *err);

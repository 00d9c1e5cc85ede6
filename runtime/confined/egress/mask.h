/*
 * Blots a secret out of what a server sends back. Each byte becomes a star, so lengths stay true.
 * Only exact echoes are caught: a server that wants to reveal a secret can.
 */
#pragma once

#include "runtime/lib/base/buffer.h"

struct mask {
	struct strings secrets;
	struct buffer held; /* the end of the stream so far, if a secret could start with it */
	size_t passed;      /* how much of that has been let through already */
};

void mask_add(struct mask *mask, const char *secret);

/* For a text that is whole. */
void mask_in_place(const struct mask *mask, char *data, size_t length);

/*
 * For a stream; `last` lets go of what is held. Up to three bytes are never held, or any message
 * that happened to end as a secret begins would stall; so that much of a split echo may show.
 */
void mask_stream(struct mask *mask, struct span data, bool last, struct buffer *out);

void mask_free(struct mask *mask);

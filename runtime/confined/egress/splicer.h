/* Joins two sockets without copying their bytes. It passes on both an orderly end and a reset. */
#pragma once

#include "runtime/confined/egress/egress.h"
#include "runtime/confined/egress/recorder.h"

/* Takes both sockets. `ended` is called from the loop, and should free the splicer. */
struct splicer *splicer_new(struct egress *egress, int inside, int outside,
			    struct recorder recorder, void (*ended)(void *owner), void *owner)
	never_null;

/* The bytes that have gone into the sandbox, and out of it. */
void splicer_count(const struct splicer *splicer, uint64_t *ret_in, uint64_t *ret_out);

/* Resets both sockets unless both halves have ended. */
void splicer_free(struct splicer *splicer);

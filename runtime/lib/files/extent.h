/* A range of bytes in a file, which may be all of it. These functions leave errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { EXTENT_SMALL = 64 * 1024 };

struct extent {
	int fd;
	uint64_t offset, size;
};

/* Reads `count` bytes from `at` within it. A file that has become too short fails with ESTALE. */
int extent_read(struct extent from, uint64_t at, void *into, size_t count);

/* Writes it to the end of `to`, which is `offset`. Keeps holes, and shares blocks where it can. */
int extent_copy(struct extent from, int to, uint64_t offset);

/* What cannot be read is not equal. */
bool extent_equal(struct extent a, struct extent b);

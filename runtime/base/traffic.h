/*
 * The bytes that have passed the network door, in memory that egress writes and the keeper reads,
 * so that counting costs no message. They are only ever reported: nothing is decided by them.
 */
#pragma once

#include <stdint.h>

struct traffic {
	uint64_t in, out; /* of the sandbox */
};

/* A memfd that holds one, and cannot be shrunk under its reader. Returns -1 and leaves errno. */
int traffic_create(void);

/* NULL on failure. */
struct traffic *traffic_map(int fd);

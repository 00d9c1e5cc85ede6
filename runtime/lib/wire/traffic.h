/*
 * The bytes that have passed the network door. egress counts them in shared memory, for the
 * keeper.
 */
#pragma once

#include <stdint.h>

struct traffic {
	uint64_t in, out; /* of the sandbox */
};

/*
 * The bytes that have passed through egress. egress counts them in shared memory, for the
 * keeper.
 */
#pragma once

#include <stdint.h>

struct traffic {
	uint64_t in, out; /* of the sandbox */
};

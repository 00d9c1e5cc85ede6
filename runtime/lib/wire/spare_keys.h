/*
 * Starting OpenSSL takes as long as starting a sandbox, so cordon-trust makes CAs in batches. Each
 * spare is a file like a sandbox's key.pem, named for its period of validity and its CRC-32.
 * A sandbox takes one by renaming it, so no two can get the same.
 */
#pragma once

#include <stdbool.h>
#include <time.h>

#define SPARE_PREFIX "spare"
#define SPARE_NAME SPARE_PREFIX " %lld %lld %lu"

/* Every CA has this name, and so OpenSSL looks for each under the same name in a folder. */
#define AUTHORITY_NAME "Cordon sandbox CA"
#define AUTHORITY_HASHED_NAME "617d1a31.0"

enum { SPARES_AT_ONCE = 32, KEY_BYTES_MAX = 64 * 1024 };

struct validity {
	time_t from, until;
};

static inline bool validity_holds_now(struct validity period)
{
	time_t now = time(NULL);

	return period.from <= now && now < period.until;
}

/* Hashes and secrets, as text. */
#pragma once

#include "runtime/lib/base/span.h"

enum { DIGEST_BYTES = 32 };

struct digest {
	unsigned char bytes[DIGEST_BYTES];
	char hex[2 * DIGEST_BYTES + 1];
};

struct digest digest_of(struct span text);                     /* SHA-256 */
struct digest digest_keyed(const char *key, const char *text); /* HMAC-SHA-256 */
struct digest digest_random(void);

/* It takes as long however much of the two agrees. */
bool secrets_equal(struct span given, const char *wanted);

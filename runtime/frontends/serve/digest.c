#include "runtime/frontends/serve/digest.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "runtime/lib/base/memory.h"
#include "runtime/lib/base/random.h"

static struct digest spelled(struct digest digest)
{
	for (size_t i = 0; i < 2 * sizeof(digest.bytes); i++)
		digest.hex[i] = "0123456789abcdef"[digest.bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
	return digest;
}

struct digest digest_of(struct span text)
{
	struct digest digest = { 0 };

	must(SHA256((const unsigned char *)text.data, text.length, digest.bytes));
	return spelled(digest);
}

struct digest digest_keyed(const char *key, const char *text)
{
	struct digest digest = { 0 };

	must(HMAC(EVP_sha256(), key, (int)strlen(key), (const unsigned char *)text, strlen(text),
		  digest.bytes, NULL));
	return spelled(digest);
}

struct digest digest_random(void)
{
	struct digest digest = { 0 };

	for (size_t at = 0; at < sizeof(digest.bytes); at += sizeof(uint64_t))
		memcpy(digest.bytes + at, &(uint64_t){ random_number() }, sizeof(uint64_t));
	return spelled(digest);
}

bool secrets_equal(struct span given, const char *wanted)
{
	return given.length > 0 && given.length == strlen(wanted) &&
	       CRYPTO_memcmp(given.data, wanted, given.length) == 0;
}

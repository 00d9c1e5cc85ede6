/* Digests as OCI spells them: "sha256:" or "sha512:", and lower-case hexadecimal digits. */
#pragma once

#include <openssl/evp.h>

#include "runtime/lib/base/memory.h"
#include "runtime/lib/base/span.h"

struct digest {
	EVP_MD_CTX *context;
	const char *expected; /* NULL if it is only to be computed */
};

struct digits {
	char text[2 * EVP_MAX_MD_SIZE + 1];
};

/* Has OpenSSL read its configuration, while files can still be read. */
int digest_prepare(struct error *err);

/* Fails unless `text` is a digest, which makes its digits safe to use as a file's name. */
int digest_check_form(const char *text, struct error *err);

/* Starts the kind of digest that `expected` is, which must outlast it; with NULL, a SHA-256. */
int digest_begin(struct digest *digest, const char *expected, struct error *err);
void digest_add(struct digest *digest, struct span data);

/* Fails if the result is not the one expected. `ret_digits` may be NULL. */
int digest_end(struct digest *digest, struct digits *ret_digits, struct error *err);

/* Those three in one. */
int digest_whole(struct span data, const char *expected, struct digits *ret_digits,
		 struct error *err);

void digest_free(struct digest *digest);
#define auto_digest cleanup_with(digest_free)

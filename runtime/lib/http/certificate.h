/* A sandbox's certificate authority, and the leaves that it signs. Both use ECDSA P-256. */
#pragma once

#include <openssl/x509.h>

#include "policy/host.h"
#include "runtime/lib/base/buffer.h"

struct authority {
	EVP_PKEY *key;
	X509 *certificate;
};

/* The result is good only for authority_write. */
int authority_generate(struct authority *authority, struct error *err);

int authority_write(struct buffer *out, const struct authority *authority, struct error *err);

/* Reads the key and then the certificate, as PEM, and checks that they belong together. */
int authority_read(struct authority *authority, struct span pem, struct error *err);

void authority_free(struct authority *authority);
#define auto_authority cleanup_with(authority_free)

EVP_PKEY *certificate_new_key(void);

/* NULL on failure. */
X509 *certificate_for_host(const struct authority *authority, EVP_PKEY *key,
			   const struct host *host);

/* As fail(), with OpenSSL's last reason for errno's. */
int fail_openssl(struct error *err, const char *what);

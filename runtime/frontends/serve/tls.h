/* TLS toward clients, and between the servers of a fleet. */
#pragma once

#include <openssl/ssl.h>

#include "runtime/frontends/serve/watched_file.h"

struct client_tls {
	struct watched_file certificate, key; /* their paths are NULL for a server without TLS */
	SSL_CTX *context;
};

/* Reads the files if either has changed. If they cannot be used, the last good pair stays. */
int tls_refresh(struct client_tls *tls, struct error *err);

/* For both ends: TLS 1.3 with a key from the shared secret, so each proves that it knows that. */
int tls_for_peers(const char *secret_file, SSL_CTX **ret_context, struct error *err);

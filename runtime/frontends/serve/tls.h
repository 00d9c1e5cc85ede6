/* TLS toward clients, and between the servers of a fleet. */
#pragma once

#include <openssl/ssl.h>

#include "runtime/lib/base/error.h"

int tls_for_clients(const char *certificate, const char *key, SSL_CTX **ret_context,
		    struct error *err);

/* For both ends: TLS 1.3 with a key from the shared secret, so each proves that it knows that. */
int tls_for_peers(const char *secret_file, SSL_CTX **ret_context, struct error *err);

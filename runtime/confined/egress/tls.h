/* TLS on both sides: to the sandbox as the host that it asked for, and to that host, verified. */
#pragma once

#include <openssl/ssl.h>

#include "policy/policy.h"

enum { LEAVES_MAX = 256 };

struct tls;

enum tls_alpn { ALPN_HTTP1, ALPN_HTTP1_FIRST, ALPN_HTTP2_FIRST };

/* `key` is the CA's file. */
int tls_new(int key, struct tls **ret_tls, struct error *err);

/* Sets what is trusted beside the host's roots. The entries have to last until the next call. */
void tls_trust(struct tls *tls, const struct entries *authorities);

/*
 * Both return NULL on failure. `host` has to outlive the result. The first refuses an SNI of any
 * other host, or with `follows` puts that name in *host.
 */
SSL *tls_accept(struct tls *tls, struct host *host, bool follows, struct error *err);
SSL *tls_connect(struct tls *tls, const struct host *host, enum tls_alpn alpn);

bool tls_chose_http2(const SSL *ssl);

/* Whether the server has asked for the client's certificate. */
bool tls_wants_certificate(const SSL *ssl);

/* The name that the client asked for, if that is why its handshake was refused; else NULL. */
const char *tls_refused_name(SSL *ssl);

/* Whether this SSL_R_ code is an alert by which the peer refuses a certificate. */
bool tls_is_distrust(int reason);

/* Why a handshake with a server failed, and what to do about it. */
char *tls_explain(const SSL *ssl, const char *otherwise) never_null;

#include "runtime/confined/egress/tls.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/http/certificate.h"
#include "runtime/lib/wire/spare_keys.h"
#include "runtime/lib/wire/trust_paths.h"

enum { LEAF_REUSE_SECONDS = 24 * 60 * 60 };
enum { FOLLOWS = 1 }; /* an index of ex_data, after that of the app data */

static const char *const alpn_lists[] = {
	[ALPN_HTTP1] = "\10http/1.1",
	[ALPN_HTTP1_FIRST] = "\10http/1.1\2h2",
	[ALPN_HTTP2_FIRST] = "\2h2\10http/1.1",
};

struct leaf {
	struct host host;
	X509 *certificate;
	time_t made;
};

struct tls {
	struct buffer authority_pem;
	struct authority authority;
	EVP_PKEY *leaf_key;
	struct leaf *leaves[LEAVES_MAX];
	size_t oldest_leaf;
	SSL_CTX *accepting, *connecting; /* each is made when it is first needed */
	const struct entries *authorities;
};

static SSL_CTX *new_context(const SSL_METHOD *method)
{
	SSL_CTX *context = must(SSL_CTX_new(method));

	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	/* Many peers send no close_notify. A cut still shows, unless the body has no framing. */
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE |
					  SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
					  SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
	SSL_CTX_set_read_ahead(context, 1);
	return context;
}

const char *tls_refused_name(SSL *ssl)
{
	const char *asked = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
	const struct host *expected = SSL_get_app_data(ssl);
	struct host host;

	if (!asked || (host_parse(span_of(asked), &host) && strcmp(host.text, expected->text) == 0))
		return NULL;
	return asked;
}

bool tls_is_distrust(int reason)
{
	switch (reason - SSL_AD_REASON_OFFSET) {
	case SSL_AD_BAD_CERTIFICATE:
	case SSL_AD_UNSUPPORTED_CERTIFICATE:
	case SSL_AD_CERTIFICATE_REVOKED:
	case SSL_AD_CERTIFICATE_EXPIRED:
	case SSL_AD_CERTIFICATE_UNKNOWN:
	case SSL_AD_UNKNOWN_CA:
	case SSL_AD_DECRYPT_ERROR: /* a bad signature: it trusts another CA of the same name */
		return true;
	default:
		return false;
	}
}

static X509 *leaf_for(struct tls *tls, const struct host *host)
{
	time_t now = time(NULL);

	/* The clock may have been set back since. */
	for (size_t i = 0; i < LEAVES_MAX && tls->leaves[i]; i++)
		if (llabs(now - tls->leaves[i]->made) < LEAF_REUSE_SECONDS &&
		    strcmp(tls->leaves[i]->host.text, host->text) == 0)
			return tls->leaves[i]->certificate;

	X509 *certificate = certificate_for_host(&tls->authority, tls->leaf_key, host);
	struct leaf **slot = &tls->leaves[tls->oldest_leaf];
	if (!certificate)
		return NULL;
	if (!*slot)
		*slot = xcalloc(1, sizeof(**slot));
	X509_free((*slot)->certificate);
	**slot = (struct leaf){ *host, certificate, now };
	tls->oldest_leaf = (tls->oldest_leaf + 1) % LEAVES_MAX;
	return certificate;
}

static int on_server_name(SSL *ssl, int *alert, void *tls)
{
	const char *asked = tls_refused_name(ssl);
	struct host *host = SSL_get_app_data(ssl), named;

	*alert = SSL_AD_UNRECOGNIZED_NAME;
	if (!asked)
		return SSL_TLSEXT_ERR_OK;
	if (!SSL_get_ex_data(ssl, FOLLOWS) || !host_parse(span_of(asked), &named) || named.literal)
		return SSL_TLSEXT_ERR_ALERT_FATAL;

	X509 *leaf = leaf_for(tls, &named);
	*host = named;
	return leaf && SSL_use_certificate(ssl, leaf) ? SSL_TLSEXT_ERR_OK :
							SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int on_protocols(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_length,
			const unsigned char *offered, unsigned offered_length, void *unused)
{
	const char *spoken = alpn_lists[ALPN_HTTP2_FIRST];

	return SSL_select_next_proto((unsigned char **)chosen, chosen_length,
				     (const unsigned char *)spoken, (unsigned)strlen(spoken),
				     offered, offered_length) == OPENSSL_NPN_NEGOTIATED ?
		       SSL_TLSEXT_ERR_OK :
		       SSL_TLSEXT_ERR_NOACK;
}

int tls_new(int key, struct tls **ret_tls, struct error *err)
{
	struct tls *tls = *ret_tls = xcalloc(1, sizeof(*tls));

	if (fd_read_all(key, KEY_BYTES_MAX, &tls->authority_pem) < 0)
		return fail(err, errno, "cannot read the sandbox's authority/key.pem");
	/* Its settings may name files that egress is about to lose the right to read. */
	OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL);
	return 0;
}

/* This takes milliseconds, which DNS and raw TCP need not wait for. */
static int prepare_to_accept(struct tls *tls, struct error *err)
{
	authority_free(&tls->authority);
	if (authority_read(&tls->authority, buffer_span(&tls->authority_pem), err) < 0)
		return -1;
	tls->leaf_key = certificate_new_key();
	if (!tls->leaf_key)
		return fail_openssl(err, "cannot generate a key");
	tls->accepting = new_context(TLS_server_method());
	/* Every handshake is a full one, so each has its own name checked. */
	SSL_CTX_set_session_cache_mode(tls->accepting, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_options(tls->accepting, SSL_OP_NO_TICKET);
	SSL_CTX_set_num_tickets(tls->accepting, 0);
	SSL_CTX_set_tlsext_servername_callback(tls->accepting, on_server_name);
	SSL_CTX_set_tlsext_servername_arg(tls->accepting, tls);
	SSL_CTX_set_alpn_select_cb(tls->accepting, on_protocols, NULL);
	return 0;
}

SSL *tls_accept(struct tls *tls, struct host *host, bool follows, struct error *err)
{
	if (!tls->accepting && prepare_to_accept(tls, err) < 0)
		return NULL;

	X509 *leaf = leaf_for(tls, host);
	SSL *ssl = must(SSL_new(tls->accepting));

	SSL_set_accept_state(ssl);
	if (leaf && SSL_use_certificate(ssl, leaf) && SSL_use_PrivateKey(ssl, tls->leaf_key) &&
	    SSL_set_app_data(ssl, host) && (!follows || SSL_set_ex_data(ssl, FOLLOWS, host)))
		return ssl;
	SSL_free(ssl);
	fail_openssl(err, "cannot make a certificate");
	return NULL;
}

void tls_trust(struct tls *tls, const struct entries *authorities)
{
	SSL_CTX_free(take_pointer(&tls->connecting));
	tls->authorities = authorities;
}

/* A hashed folder is read a root at a time; parsing a whole bundle takes tens of milliseconds. */
static bool has_hashed_roots(void)
{
	auto_free char *path = xformat("%s/", X509_get_default_cert_dir());
	auto_dir DIR *dir = dir_open(AT_FDCWD, path);

	for (const struct dirent *entry; dir && (entry = dir_next(dir));)
		if (span_ends(span_of(entry->d_name), ".0"))
			return true;
	return false;
}

static int on_certificate_wanted(SSL *ssl, X509 **certificate, EVP_PKEY **key)
{
	SSL_set_app_data(ssl, ssl);
	return 0;
}

bool tls_wants_certificate(const SSL *ssl)
{
	return SSL_get_app_data(ssl);
}

static SSL_CTX *new_connecting_context(const struct entries *authorities)
{
	SSL_CTX *context = new_context(TLS_client_method());
	X509_STORE *store = SSL_CTX_get_cert_store(context);
	auto_free char *bundle = trust_host_bundle();

	SSL_CTX_set_client_cert_cb(context, on_certificate_wanted);
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN); /* `ca` may name an intermediate */
	if (has_hashed_roots())
		SSL_CTX_set_default_verify_dir(context);
	else if (bundle)
		SSL_CTX_load_verify_file(context, bundle);
	for (size_t i = 0; i < authorities->count; i++) {
		BIO *pem = must(BIO_new_mem_buf(authorities->items[i].resolved, -1));

		for (X509 *root; (root = PEM_read_bio_X509(pem, NULL, NULL, NULL)); X509_free(root))
			X509_STORE_add_cert(store, root);
		BIO_free(pem);
	}
	ERR_clear_error();
	return context;
}

bool tls_chose_http2(const SSL *ssl)
{
	const unsigned char *chosen;
	unsigned length;

	SSL_get0_alpn_selected(ssl, &chosen, &length);
	return span_is((struct span){ (const char *)chosen, length }, "h2");
}

SSL *tls_connect(struct tls *tls, const struct host *host, enum tls_alpn alpn)
{
	if (!tls->connecting)
		tls->connecting = new_connecting_context(tls->authorities);

	SSL *ssl = must(SSL_new(tls->connecting));
	SSL_set_connect_state(ssl);
	SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	if (SSL_set_alpn_protos(ssl, (const unsigned char *)alpn_lists[alpn],
				(unsigned)strlen(alpn_lists[alpn])) == 0 &&
	    (host->literal ?
		     X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host->text) :
		     SSL_set1_host(ssl, host->text) && SSL_set_tlsext_host_name(ssl, host->text)))
		return ssl;
	SSL_free(ssl);
	return NULL;
}

char *tls_explain(const SSL *ssl, const char *otherwise)
{
	long verdict = SSL_get_verify_result(ssl);
	bool unknown_issuer = verdict == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY ||
			      verdict == X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN ||
			      verdict == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT ||
			      verdict == X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE;

	if (verdict == X509_V_OK)
		return xformat("the TLS handshake with the server failed: %s", otherwise);
	return xformat("the server's certificate is not trusted: %s%s",
		       X509_verify_cert_error_string(verdict),
		       unknown_issuer ? "; name its CA with 'ca = FILE' under [network]" : "");
}

#include "runtime/frontends/serve/tls.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>

#include "runtime/frontends/serve/digest.h"
#include "runtime/lib/base/fd.h"

enum { SECRET_BYTES_MIN = 32, SECRET_BYTES_MAX = 4096 };

static struct digest shared_key;

static SSL_CTX *new_context(int version)
{
	SSL_CTX *context = must(SSL_CTX_new(TLS_method()));

	SSL_CTX_set_min_proto_version(context, version);
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE |
					  SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
					  SSL_MODE_RELEASE_BUFFERS);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_default_passwd_cb_userdata(context, ""); /* or it would ask at the terminal */
	return context;
}

static int explain(const char *option, const char *path, const char *wanted, struct error *err)
{
	unsigned long code = ERR_peek_error();

	if (ERR_SYSTEM_ERROR(code))
		return fail(err, ERR_GET_REASON(code), "%s: cannot read '%s'", option, path);
	return fail(err, ERR_INVALID, "%s: cannot use '%s' (%s); give %s, as PEM", option, path,
		    ERR_reason_error_string(code), wanted);
}

static int load(SSL_CTX *context, const char *certificate, const char *key, struct error *err)
{
	if (SSL_CTX_use_certificate_chain_file(context, certificate) != 1)
		return explain("--tls-cert", certificate, "a chain of certificates", err);
	if (SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1 ||
	    SSL_CTX_check_private_key(context) != 1)
		return explain("--tls-key", key, "that certificate's key, with no passphrase", err);
	return 0;
}

int tls_refresh(struct client_tls *tls, struct error *err)
{
	if (!tls->key.path ||
	    watched_file_has_changed(&tls->certificate) + watched_file_has_changed(&tls->key) == 0)
		return 0;
	/* A pipe can be read only once, and opening it again would wait. */
	if (tls->context &&
	    (S_ISFIFO(tls->certificate.seen.st_mode) || S_ISFIFO(tls->key.seen.st_mode)))
		return 0;

	SSL_CTX *context = new_context(TLS1_2_VERSION);
	int result = load(context, tls->certificate.path, tls->key.path, err);

	ERR_clear_error();
	if (result < 0 && tls->context)
		error_place(err, "the old certificate stays in use");
	tls->key.was_read = result == 0 || !is_shortage(err->code);
	SSL_CTX_free(result < 0 ? context : tls->context);
	if (result == 0)
		tls->context = context;
	return result;
}

static unsigned key_for_server(SSL *ssl, const char *identity, unsigned char *key, unsigned room)
{
	memcpy(key, shared_key.bytes, smaller(room, DIGEST_BYTES));
	return (unsigned)smaller(room, DIGEST_BYTES);
}

static unsigned key_for_client(SSL *ssl, const char *hint, char *identity, unsigned identity_room,
			       unsigned char *key, unsigned room)
{
	snprintf(identity, identity_room, "cordon");
	return key_for_server(ssl, identity, key, room);
}

int tls_for_peers(const char *secret_file, SSL_CTX **ret_context, struct error *err)
{
	auto_buffer struct buffer secret = { 0 };

	if (file_read(AT_FDCWD, secret_file, SECRET_BYTES_MAX, &secret) < 0)
		return fail(err, errno, "--peer-secret: cannot read '%s'", secret_file);
	if (buffer_length(&secret) < SECRET_BYTES_MIN)
		return fail(err, ERR_INVALID,
			    "--peer-secret: '%s' has under %d bytes; make it with 'openssl rand "
			    "-hex 32'",
			    secret_file, SECRET_BYTES_MIN);
	shared_key = digest_of(buffer_span(&secret));
	*ret_context = new_context(TLS1_3_VERSION);
	SSL_CTX_set_ciphersuites(*ret_context, "TLS_AES_128_GCM_SHA256");
	SSL_CTX_set_num_tickets(*ret_context, 0);
	SSL_CTX_set_psk_server_callback(*ret_context, key_for_server);
	SSL_CTX_set_psk_client_callback(*ret_context, key_for_client);
	return 0;
}

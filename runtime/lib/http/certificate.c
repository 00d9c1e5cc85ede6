#include "runtime/lib/http/certificate.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "runtime/lib/wire/spare_keys.h"

enum {
	AUTHORITY_DAYS = 20 * 365,
	LEAF_DAYS = 397, /* the most that browsers accept */
};

struct extension {
	int id;
	const char *value;
};

int fail_openssl(struct error *err, const char *what)
{
	const char *reason = ERR_reason_error_string(ERR_peek_last_error());

	ERR_clear_error();
	return fail(err, ERR_INTERNAL, "%s: %s", what, reason ? reason : "OpenSSL gives no reason");
}

EVP_PKEY *certificate_new_key(void)
{
	return EVP_EC_gen("P-256");
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
	X509V3_CTX context;
	bool ok = true;

	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	for (; ok && extensions->value; extensions++) {
		X509_EXTENSION *made =
			X509V3_EXT_conf_nid(NULL, &context, extensions->id, extensions->value);

		ok = made && X509_add_ext(certificate, made, -1);
		X509_EXTENSION_free(made);
	}
	return ok;
}

/*
 * X509_set_pubkey writes the key and reads it back, which in OpenSSL 3.0 is most of the cost of a
 * CA. A CA's certificate is only written out here, so the key's bytes will do.
 */
static bool set_key_bytes(X509 *certificate, EVP_PKEY *key)
{
	unsigned char *point = NULL;
	int length = (int)EVP_PKEY_get1_encoded_public_key(key, &point);

	if (length > 0 &&
	    X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate),
				   OBJ_nid2obj(NID_X9_62_id_ecPublicKey), V_ASN1_OBJECT,
				   OBJ_nid2obj(NID_X9_62_prime256v1), point, length))
		return true;
	OPENSSL_free(point);
	return false;
}

/* With no `signer`, the certificate signs itself. */
static X509 *issue(const struct authority *signer, EVP_PKEY *key, const char *name, int days,
		   const struct extension *extensions)
{
	X509 *certificate = must(X509_new()), *issuer = signer ? signer->certificate : certificate;
	uint64_t serial;

	if (RAND_bytes((unsigned char *)&serial, sizeof(serial)) == 1 &&
	    X509_set_version(certificate, X509_VERSION_3) &&
	    ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
	    X509_time_adj_ex(X509_getm_notBefore(certificate), -2, 0, NULL) &&
	    X509_time_adj_ex(X509_getm_notAfter(certificate), days - 2, 0, NULL) &&
	    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
				       (const unsigned char *)name, -1, -1, 0) &&
	    X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
	    (signer ? X509_set_pubkey(certificate, key) : set_key_bytes(certificate, key)) &&
	    add_extensions(certificate, issuer, extensions) &&
	    X509_sign(certificate, signer ? signer->key : key, EVP_sha256()))
		return certificate;
	X509_free(certificate);
	return NULL;
}

int authority_generate(struct authority *authority, struct error *err)
{
	static const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
		{ NID_key_usage, "critical,keyCertSign,cRLSign" },
		{ NID_subject_key_identifier, "hash" },
		{ 0 },
	};

	authority->key = certificate_new_key();
	if (authority->key)
		authority->certificate =
			issue(NULL, authority->key, AUTHORITY_NAME, AUTHORITY_DAYS, extensions);
	return authority->certificate ? 0 : fail_openssl(err, "cannot generate a CA");
}

int authority_write(struct buffer *out, const struct authority *authority, struct error *err)
{
	BIO *memory = must(BIO_new(BIO_s_mem()));
	bool ok = PEM_write_bio_PrivateKey(memory, authority->key, NULL, NULL, 0, NULL, NULL) &&
		  PEM_write_bio_X509(memory, authority->certificate);
	char *text;
	long length = BIO_get_mem_data(memory, &text);

	buffer_add(out, text, (size_t)length);
	BIO_free(memory);
	return ok ? 0 : fail_openssl(err, "cannot write the CA");
}

int authority_read(struct authority *authority, struct span pem, struct error *err)
{
	BIO *file = must(BIO_new_mem_buf(pem.data, (int)pem.length));

	authority->key = PEM_read_bio_PrivateKey(file, NULL, NULL, "");
	authority->certificate = PEM_read_bio_X509(file, NULL, NULL, NULL);
	BIO_free(file);
	if (authority->key && authority->certificate &&
	    X509_check_private_key(authority->certificate, authority->key) == 1 &&
	    X509_verify(authority->certificate, authority->key) == 1)
		return 0;
	fail_openssl(err, "the sandbox's authority/key.pem is damaged");
	return fail_advising(err, "stop the sandbox, and its next start makes a new CA");
}

void authority_free(struct authority *authority)
{
	EVP_PKEY_free(take_pointer(&authority->key));
	X509_free(take_pointer(&authority->certificate));
}

/* A validated host has no comma or colon that could add to the extension's text. */
X509 *certificate_for_host(const struct authority *authority, EVP_PKEY *key,
			   const struct host *host)
{
	auto_free char *names = xformat("%s:%s", host->literal ? "IP" : "DNS", host->text);
	auto_free char *common_name = xformat("%.64s", host->text);
	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:FALSE" },
		{ NID_key_usage, "critical,digitalSignature" },
		{ NID_ext_key_usage, "serverAuth" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_authority_key_identifier, "keyid" },
		{ NID_subject_alt_name, names },
		{ 0 },
	};

	return issue(authority, key, common_name, LEAF_DAYS, extensions);
}

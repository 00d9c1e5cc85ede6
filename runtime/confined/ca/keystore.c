#include "runtime/confined/ca/keystore.h"

#include <openssl/evp.h>
#include <openssl/pem.h>
#include <string.h>

enum { JKS_VERSION = 2, TRUSTED_CERTIFICATE = 2 };

static void add_number(struct buffer *out, uint64_t number, int bytes)
{
	while (bytes-- > 0)
		buffer_add_byte(out, (int)(number >> 8 * bytes & 0xff));
}

static void add_string(struct buffer *out, const char *text)
{
	add_number(out, strlen(text), 2);
	buffer_add_text(out, text);
}

static unsigned add_entries(struct buffer *out, struct span pem)
{
	BIO *source = must(BIO_new_mem_buf(pem.data, (int)pem.length));
	unsigned count = 0;
	unsigned char *der;
	long length;

	while (PEM_bytes_read_bio(&der, &length, NULL, PEM_STRING_X509, source, NULL, NULL)) {
		auto_free char *alias = xformat("root-%u", count++);

		add_number(out, TRUSTED_CERTIFICATE, 4);
		add_string(out, alias);
		add_number(out, 0, 8); /* when it was added */
		add_string(out, "X.509");
		add_number(out, (uint64_t)length, 4);
		buffer_add(out, der, (size_t)length);
		OPENSSL_free(der);
	}
	BIO_free(source);
	return count;
}

void keystore_write(struct buffer *out, struct span pem)
{
	auto_buffer struct buffer entries = { 0 }, keyed = { 0 };
	unsigned char digest[20] = { 0 };
	unsigned count = add_entries(&entries, pem);

	/* The store ends in the SHA-1 of its password as UTF-16, a fixed phrase, and itself. */
	for (const char *password = "changeit"; *password; password++)
		add_number(&keyed, (uint64_t)*password, 2);
	buffer_add_text(&keyed, "Mighty Aphrodite");

	size_t prefix = buffer_length(&keyed);
	add_number(&keyed, 0xfeedfeed, 4);
	add_number(&keyed, JKS_VERSION, 4);
	add_number(&keyed, count, 4);
	buffer_move(&keyed, &entries);

	struct span all = buffer_span(&keyed);
	EVP_Digest(all.data, all.length, digest, NULL, EVP_sha1(), NULL);
	buffer_add_span(out, span_after(all, prefix));
	buffer_add(out, digest, sizeof(digest));
}

#include "runtime/host/store/keystore.h"

#include <fcntl.h>
#include <sha1.h>
#include <sys/file.h>

#include "runtime/host/store/ca_stamp.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/pem.h"
#include "runtime/lib/wire/trust_paths.h"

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

/* Returns how many. */
static unsigned add_entries(struct buffer *out, struct span pem, const char *kind)
{
	unsigned count = 0;

	for (struct span block; pem_next_certificate(&pem, &block);) {
		auto_buffer struct buffer der = { 0 };

		if (!pem_decode(&der, block))
			continue;

		auto_free char *alias = xformat("%s-%u", kind, count++);
		add_number(out, TRUSTED_CERTIFICATE, 4);
		add_string(out, alias);
		add_number(out, 0, 8); /* when it was added */
		add_string(out, "X.509");
		add_number(out, buffer_length(&der), 4);
		buffer_add_span(out, buffer_span(&der));
	}
	return count;
}

static void sum_up(SHA1_CTX *sum, struct span bytes)
{
	SHA1Update(sum, (const uint8_t *)bytes.data, bytes.length);
}

/* The store ends in the SHA-1 of its password as UTF-16, a fixed phrase, and itself. */
static void start_sum(SHA1_CTX *sum)
{
	SHA1Init(sum);
	for (const char *password = "changeit"; *password; password++)
		sum_up(sum, (struct span){ (char[]){ 0, *password }, 2 });
	sum_up(sum, span_of("Mighty Aphrodite"));
}

/* The store up to where `more` entries are to follow, and then the state of its checksum. */
static int add_host_part(struct buffer *out, const char *host_bundle, unsigned more)
{
	auto_buffer struct buffer pem = { 0 }, entries = { 0 }, part = { 0 };
	SHA1_CTX sum;

	if (file_read(AT_FDCWD, host_bundle, TRUST_BUNDLE_MAX, &pem) < 0)
		return -1;
	add_number(&part, 0xfeedfeed, 4);
	add_number(&part, JKS_VERSION, 4);
	add_number(&part, add_entries(&entries, buffer_span(&pem), "root") + more, 4);
	buffer_move(&part, &entries);
	start_sum(&sum);
	sum_up(&sum, buffer_span(&part));
	buffer_move(out, &part);
	buffer_add(out, &sum, sizeof(sum));
	return 0;
}

/* A kept part starts with a description of the bundle that it was made from. */
static int obtain_host_part(struct buffer *out, int cache, const char *host_bundle, unsigned more)
{
	auto_free char *name = xformat("java-roots.%u", more);
	auto_buffer struct buffer origin = { 0 };

	buffer_add_text(&origin, host_bundle);
	stamp_describe_file(&origin, AT_FDCWD, host_bundle);
	buffer_add_byte(&origin, '\n');
	if (file_read(cache, name, TRUST_BUNDLE_MAX, out) < 0 ||
	    !span_starts(buffer_span(out), buffer_text(&origin)) ||
	    buffer_length(out) < buffer_length(&origin) + sizeof(SHA1_CTX)) {
		buffer_truncate(out, 0);
		buffer_add_span(out, buffer_span(&origin));
		if (add_host_part(out, host_bundle, more) < 0)
			return -1;
		if (flock(cache, LOCK_EX | LOCK_NB) == 0) /* if this fails, it is made again */
			file_replace(cache, name, 0600, buffer_span(out));
		flock(cache, LOCK_UN);
	}
	buffer_consume(out, buffer_length(&origin));
	return 0;
}

int keystore_write(struct buffer *out, int cache, const char *host_bundle, struct span own)
{
	auto_buffer struct buffer entries = { 0 };
	uint8_t digest[SHA1_DIGEST_LENGTH];
	SHA1_CTX sum;

	if (obtain_host_part(out, cache, host_bundle, add_entries(&entries, own, "cordon")) < 0)
		return -1;
	memcpy(&sum, span_after(buffer_span(out), buffer_length(out) - sizeof(sum)).data,
	       sizeof(sum));
	buffer_truncate(out, buffer_length(out) - sizeof(sum));
	sum_up(&sum, buffer_span(&entries));
	SHA1Final(digest, &sum);
	buffer_move(out, &entries);
	buffer_add(out, digest, sizeof(digest));
	return 0;
}

/*
 * cordon-trust: what a sandbox's CA needs OpenSSL for. It makes a batch of spare ones, or checks
 * one that may have been damaged.
 */
#include <errno.h>
#include <openssl/pem.h>
#include <zlib.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/http/certificate.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/protocol.h"
#include "runtime/lib/wire/spare_keys.h"

/* 0 if it is not a time after 1970. */
static time_t seconds_of(const ASN1_TIME *moment)
{
	struct tm fields;

	return ASN1_TIME_to_tm(moment, &fields) && fields.tm_year >= 70 ? timegm(&fields) : 0;
}

static struct validity validity_of(const struct authority *authority)
{
	return (struct validity){ seconds_of(X509_get0_notBefore(authority->certificate)),
				  seconds_of(X509_get0_notAfter(authority->certificate)) };
}

/* It is not synced: whoever takes one that a power cut has damaged takes another. */
static int make_spare(int folder, struct error *err)
{
	auto_authority struct authority authority = { 0 };
	auto_buffer struct buffer pem = { 0 };

	if (authority_generate(&authority, err) < 0 || authority_write(&pem, &authority, err) < 0)
		return -1;

	struct validity period = validity_of(&authority);
	auto_free char *name =
		xformat(SPARE_NAME, (long long)period.from, (long long)period.until,
			crc32_z(0, (const Bytef *)buffer_text(&pem), buffer_length(&pem)));
	if (file_create(folder, name, 0600, buffer_span(&pem)) < 0)
		return fail(err, errno, "cannot write its key");
	return 0;
}

/* One is enough, as on a disk that is nearly full. */
static int make_spares(int folder, struct error *err)
{
	int made = 0;

	while (made < SPARES_AT_ONCE && make_spare(folder, err) == 0)
		made++;
	return made > 0 ? 0 : -1;
}

static int check(int key, struct message *reply, struct error *err)
{
	auto_authority struct authority authority = { 0 };
	auto_buffer struct buffer pem = { 0 };

	if (fd_read_all(key, KEY_BYTES_MAX, &pem) < 0)
		return fail(err, errno, "cannot read key.pem");
	if (authority_read(&authority, buffer_span(&pem), err) < 0)
		return -1;
	message_put_number(reply, (uint64_t)validity_of(&authority).from);
	message_put_number(reply, (uint64_t)validity_of(&authority).until);
	return 0;
}

int main(void)
{
	auto_message struct message request = { 0 }, reply = { .type = MSG_DONE };
	struct error err;

	helper_check_started();
	if (message_receive(HELPER_SOCKET, &request) <= 0)
		return 0;

	bool checks = message_get_number(&request, 1);
	auto_fd int given = message_take_fd(&request, checks ? FD_CA_KEY : FD_SANDBOX);
	if (request.malformed)
		return 1;
	if ((checks ? check(given, &reply, &err) : make_spares(given, &err)) < 0)
		return message_send_error(HELPER_SOCKET, &err) < 0;
	return message_send(HELPER_SOCKET, &reply) < 0;
}

/*
 * cordon-trust: makes a CA in a folder that has none, or one that is damaged or not valid now, and
 * beneath it the trust stores that a sandbox sees, from that CA and the host's roots. Nothing is
 * synced: a file that a power cut leaves short no longer matches the stamp, and is made again.
 */
#include <errno.h>
#include <fcntl.h>
#include <openssl/pem.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "runtime/confined/ca/chromium_policy.h"
#include "runtime/confined/ca/keystore.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/http/certificate.h"
#include "runtime/lib/wire/ca_stamp.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/layout.h"
#include "runtime/lib/wire/message.h"
#include "runtime/lib/wire/protocol.h"

enum { BUNDLE_BYTES_MAX = 16 << 20 };

static int add_pem(struct buffer *out, const struct authority *authority, bool with_key,
		   struct error *err)
{
	BIO *memory = must(BIO_new(BIO_s_mem()));
	bool ok = (!with_key ||
		   PEM_write_bio_PrivateKey(memory, authority->key, NULL, NULL, 0, NULL, NULL)) &&
		  PEM_write_bio_X509(memory, authority->certificate);
	char *text;
	long length = BIO_get_mem_data(memory, &text);

	buffer_add(out, text, (size_t)length);
	BIO_free(memory);
	return ok ? 0 : fail_openssl(err, "cannot write the CA");
}

/* 0 if it is not a time. */
static time_t seconds_of(const ASN1_TIME *moment)
{
	struct tm fields;

	return ASN1_TIME_to_tm(moment, &fields) ? timegm(&fields) : 0;
}

static bool is_valid_now(const struct authority *authority)
{
	time_t now = time(NULL);

	return seconds_of(X509_get0_notBefore(authority->certificate)) <= now &&
	       now < seconds_of(X509_get0_notAfter(authority->certificate));
}

/* A running sandbox keeps its CA: egress and the workload have already read it. */
static int obtain_authority(int folder, bool is_running, struct authority *authority,
			    struct error *err)
{
	auto_fd int file = openat(folder, "key.pem", O_RDONLY | O_CLOEXEC);
	auto_buffer struct buffer pem = { 0 };

	if (file < 0 && errno != ENOENT && (errno != EACCES || is_running))
		return fail(err, errno, "cannot open key.pem");
	if (file >= 0 && is_running)
		return authority_read(authority, file, err);
	if (file >= 0 && authority_read(authority, file, err) == 0 && is_valid_now(authority))
		return 0;
	authority_free(authority);
	if (authority_generate(authority, err) < 0 || add_pem(&pem, authority, true, err) < 0)
		return -1;
	if (file_replace_unsynced(folder, "key.pem", 0600, buffer_span(&pem)) < 0)
		return fail(err, errno, "cannot write key.pem");
	return 0;
}

static int write_stores(int folder, const struct authority *authority, const char *host_bundle,
			const char *extra, struct error *err)
{
	auto_buffer struct buffer own = { 0 }, bundle = { 0 }, java = { 0 }, chromium = { 0 };
	auto_free char *hashed =
		xformat("public/%08lx.0", X509_subject_name_hash(authority->certificate));

	if (add_pem(&own, authority, false, err) < 0)
		return -1;
	buffer_add_text(&own, extra);
	buffer_add_span(&bundle, buffer_span(&own));
	if (file_read(AT_FDCWD, host_bundle, BUNDLE_BYTES_MAX, &bundle) < 0)
		return fail(err, errno, "cannot read '%s'", host_bundle);
	keystore_write(&java, buffer_span(&bundle));
	chromium_policy_write(&chromium, buffer_span(&own));
	if (path_make_folders("public/java", 0755) < 0 ||
	    path_make_folders("public/" TRUST_CHROMIUM_FOLDER "/managed", 0755) < 0 ||
	    (symlinkat(TRUST_CA, folder, hashed) < 0 && errno != EEXIST) ||
	    (symlinkat(TRUST_BUNDLE, folder, "public/ca-bundle.crt") < 0 && errno != EEXIST) ||
	    file_replace_unsynced(folder, "public/" TRUST_CA, 0644, buffer_span(&own)) < 0 ||
	    file_replace_unsynced(folder, "public/" TRUST_BUNDLE, 0644, buffer_span(&bundle)) < 0 ||
	    file_replace_unsynced(folder, "public/" TRUST_JAVA, 0644, buffer_span(&java)) < 0 ||
	    file_replace_unsynced(folder, "public/" TRUST_CHROMIUM, 0644, buffer_span(&chromium)) <
		    0 ||
	    stamp_write(folder, host_bundle,
			seconds_of(X509_get0_notBefore(authority->certificate)),
			seconds_of(X509_get0_notAfter(authority->certificate))) < 0)
		return fail(err, errno, "cannot write the trust stores");
	return 0;
}

static int prepare(struct message *request, struct error *err)
{
	const char *path = message_get_text(request), *host_bundle = message_get_text(request);
	const char *extra = message_get_text(request);
	bool is_running = message_get_number(request, 1);
	auto_fd int base = message_take_fd(request, FD_SANDBOX);
	auto_authority struct authority authority = { 0 };

	umask(022);
	if (mkdirat(base, path, 0700) < 0 && errno != EEXIST)
		return fail(err, errno, "cannot make '%s'", path);

	auto_fd int folder = openat(base, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0 || flock(folder, LOCK_EX) < 0 || fchdir(folder) < 0)
		return fail(err, errno, "cannot lock '%s'", path);
	if (obtain_authority(folder, is_running, &authority, err) < 0)
		return -1;
	return write_stores(folder, &authority, host_bundle, extra, err);
}

int main(void)
{
	auto_message struct message request = { 0 };
	struct error err;

	helper_check_started();
	if (message_receive(HELPER_SOCKET, &request) <= 0)
		return 0;
	if (prepare(&request, &err) < 0)
		return message_send_error(HELPER_SOCKET, &err) < 0;
	return message_send(HELPER_SOCKET, &(struct message){ .type = MSG_DONE }) < 0;
}

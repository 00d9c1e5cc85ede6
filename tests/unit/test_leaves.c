/* The certificates that egress keeps for reuse, under a clock that jumps. */
#include "tests/unit/support.h"

#include <sys/mman.h>
#include <unistd.h>

#include "runtime/confined/egress/tls.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/http/certificate.h"

enum { HOUR = 60 * 60, YEAR = 365 * 24 * HOUR };

static time_t now = 1800000000;
struct tls *kept; /* nothing frees one, and this tells the leak checker so */

/* Takes the place of the C library's, for OpenSSL too. */
time_t time(time_t *timer)
{
	if (timer)
		*timer = now;
	return now;
}

static struct tls *new_tls(void)
{
	auto_authority struct authority authority = { 0 };
	auto_fd int file = memfd_create("key.pem", MFD_CLOEXEC);
	auto_buffer struct buffer pem = { 0 };
	struct error err;
	struct tls *tls;

	assert_int_equal(authority_generate(&authority, &err), 0);
	assert_int_equal(authority_write(&pem, &authority, &err), 0);
	assert_int_equal(fd_write_all(file, buffer_span(&pem)), 0);
	lseek(file, 0, SEEK_SET);
	assert_int_equal(tls_new(file, &tls, &err), 0);
	return tls;
}

static const X509 *leaf_after(struct tls *tls, time_t jump)
{
	struct host host;

	now += jump;
	assert_true(host_parse(span_of("a.test"), &host));

	SSL *ssl = tls_accept(tls, &host, false, &(struct error){ 0 });
	const X509 *leaf = SSL_get_certificate(ssl);
	SSL_free(ssl);
	assert_int_equal(X509_cmp_time(X509_get0_notBefore(leaf), &now), -1);
	assert_int_equal(X509_cmp_time(X509_get0_notAfter(leaf), &now), 1);
	return leaf;
}

static void test_leaf_is_reused_only_while_it_is_valid(void **state)
{

	struct tls *tls = kept = new_tls();

	const X509 *first = leaf_after(tls, 0);
	assert_ptr_equal(leaf_after(tls, HOUR), first);
	leaf_after(tls, 2L * YEAR);
	leaf_after(tls, -YEAR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_leaf_is_reused_only_while_it_is_valid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

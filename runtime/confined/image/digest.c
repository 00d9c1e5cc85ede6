#include "runtime/confined/image/digest.h"

#include <stdio.h>
#include <string.h>

static const struct algorithm {
	const char *prefix;
	size_t digits;
	const EVP_MD *(*method)(void);
} algorithms[] = {
	{ "sha256:", 64, EVP_sha256 },
	{ "sha512:", 128, EVP_sha512 },
};

static const struct algorithm *algorithm_of(const char *text)
{
	for (size_t i = 0; i < COUNT(algorithms); i++) {
		struct span digits = span_after(span_of(text), strlen(algorithms[i].prefix));

		if (span_starts(span_of(text), algorithms[i].prefix) &&
		    digits.length == algorithms[i].digits &&
		    span_while(digits, "0123456789abcdef") == digits.length)
			return &algorithms[i];
	}
	return NULL;
}

int digest_prepare(struct error *err)
{
	return digest_whole(span_of(""), NULL, NULL, err);
}

int digest_check_form(const char *text, struct error *err)
{
	if (algorithm_of(text))
		return 0;
	return fail(err, ERR_INVALID, "'%.200s' is not a sha256 or sha512 digest", text);
}

int digest_begin(struct digest *digest, const char *expected, struct error *err)
{
	const struct algorithm *algorithm = expected ? algorithm_of(expected) : &algorithms[0];

	if (!algorithm)
		return digest_check_form(expected, err);
	*digest = (struct digest){ must(EVP_MD_CTX_new()), expected };
	if (!EVP_DigestInit_ex(digest->context, algorithm->method(), NULL))
		return fail(err, ERR_UNAVAILABLE,
			    "OpenSSL does not offer SHA-2; check its configuration");
	return 0;
}

void digest_add(struct digest *digest, struct span data)
{
	must(EVP_DigestUpdate(digest->context, data.data, data.length) ? digest : NULL);
}

int digest_end(struct digest *digest, struct digits *ret_digits, struct error *err)
{
	unsigned char value[EVP_MAX_MD_SIZE];
	struct digits digits = { "" };
	unsigned length = 0;

	must(EVP_DigestFinal_ex(digest->context, value, &length) ? digest : NULL);
	for (size_t i = 0; i < length; i++)
		snprintf(digits.text + 2 * i, 3, "%02x", value[i]);
	if (digest->expected && strcmp(strchr(digest->expected, ':') + 1, digits.text) != 0)
		return fail(err, ERR_INVALID,
			    "it does not match its digest, %s; fetch or save the image again",
			    digest->expected);
	if (ret_digits)
		*ret_digits = digits;
	return 0;
}

int digest_whole(struct span data, const char *expected, struct digits *ret_digits,
		 struct error *err)
{
	auto_digest struct digest digest = { 0 };

	if (digest_begin(&digest, expected, err) < 0)
		return -1;
	digest_add(&digest, data);
	return digest_end(&digest, ret_digits, err);
}

void digest_free(struct digest *digest)
{
	EVP_MD_CTX_free(take_pointer(&digest->context));
}

#include "runtime/confined/egress/sigv4.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <string.h>

#include "policy/target.h"
#include "runtime/lib/base/text.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define BODY_HASH "x-amz-content-sha256"

/* Of the Authorization header. The scope is DATE/REGION/SERVICE/aws4_request. */
struct claim {
	struct span key_id, scope, signed_headers;
};

static bool read_claim(const struct flow *request, struct claim *claim)
{
	struct span rest, part, name, value;

	if (headers_find(&request->headers, "authorization", &rest) != 1 ||
	    !span_starts(rest, ALGORITHM " "))
		return false;
	while (span_next(&rest, ", ", &part)) {
		span_split(part, '=', &name, &value);
		if (span_is(name, "Credential"))
			span_split(value, '/', &claim->key_id, &claim->scope);
		else if (span_is(name, "SignedHeaders"))
			claim->signed_headers = value;
	}
	return span_ends(claim->scope, "/aws4_request");
}

bool sigv4_needs_body(const struct flow *request)
{
	struct span hash;

	return read_claim(request, &(struct claim){ 0 }) &&
	       headers_find(&request->headers, BODY_HASH, &hash) == 0;
}

static void add_hex(struct buffer *out, const unsigned char digest[SHA256_DIGEST_LENGTH])
{
	for (int i = 0; i < SHA256_DIGEST_LENGTH; i++)
		buffer_printf(out, "%02x", digest[i]);
}

static void add_hash(struct buffer *out, struct span data)
{
	unsigned char digest[SHA256_DIGEST_LENGTH];

	add_hex(out, SHA256((const unsigned char *)data.data, data.length, digest));
}

/* S3 signs the path as it is sent. The other services merge its slashes, and encode it again. */
static void add_path(struct buffer *out, struct span path, struct span scope)
{
	if (span_ends(scope, "/s3/aws4_request")) {
		buffer_add_span(out, path);
		return;
	}
	for (struct span rest = path, segment; span_next(&rest, "/", &segment);) {
		buffer_add_byte(out, '/');
		text_percent_encode(out, segment, "");
	}
	buffer_add_text(out, span_ends(path, "/") ? "/" : "");
}

static void add_field(struct buffer *out, struct span field)
{
	auto_buffer struct buffer plain = { 0 };

	target_decode_field(&plain, field);
	text_percent_encode(out, buffer_span(&plain), "");
}

/* A space sorts before all that a key can hold, so it stands for the = until they are in order. */
static void add_query(struct buffer *out, struct span query)
{
	auto_strings struct strings pairs = { 0 };

	for (struct span field, key, value; span_next(&query, "&", &field);) {
		struct buffer pair = { 0 };

		span_split(field, '=', &key, &value);
		add_field(&pair, key);
		buffer_add_byte(&pair, ' ');
		add_field(&pair, value);
		strings_adopt(&pairs, buffer_take_text(&pair));
	}
	strings_sort(&pairs);
	for (size_t i = 0; i < pairs.count; i++) {
		pairs.items[i][strcspn(pairs.items[i], " ")] = '=';
		buffer_printf(out, "%s%s", i ? "&" : "", pairs.items[i]);
	}
}

/* Returns whether the request, as it will be sent, has such a header. */
static bool add_values(struct buffer *out, const struct flow *request, const char *name)
{
	const char *separator = "";

	if (strcmp(name, "host") == 0) {
		buffer_add_span(out, request->authority);
		return true;
	}
	if (strcmp(name, "content-length") == 0 && request->has_length) {
		buffer_printf(out, "%llu", (unsigned long long)request->length);
		return true;
	}
	for (size_t i = 0; i < request->headers.count; i++) {
		if (!span_is_folded(request->headers.items[i].name, name))
			continue;
		buffer_add_text(out, separator);
		separator = "";
		for (struct span rest = request->headers.items[i].value, word;
		     span_next(&rest, " \t", &word); separator = " ")
			buffer_printf(out, "%s%.*s", separator, SPAN_ARGS(word));
		separator = ",";
	}
	return *separator;
}

/* The host is signed whatever the client asks, so that the signature is good for no other. */
static void add_headers(struct buffer *out, const struct flow *request, struct span wanted,
			struct buffer *listed)
{
	auto_strings struct strings names = { 0 };

	strings_add(&names, "host");
	for (struct span name; names.count <= HEADERS_MAX && span_next(&wanted, ";", &name);)
		strings_adopt(&names, span_dup(name));
	strings_sort(&names);
	for (size_t i = 0; i < names.count; i++) {
		auto_buffer struct buffer values = { 0 };

		if ((i > 0 && strcmp(names.items[i], names.items[i - 1]) == 0) ||
		    !add_values(&values, request, names.items[i]))
			continue;
		buffer_printf(out, "%s:%s\n", names.items[i], buffer_text(&values));
		buffer_printf(listed, "%s%s", buffer_length(listed) ? ";" : "", names.items[i]);
	}
	buffer_printf(out, "\n%s\n", buffer_text(listed));
}

/* Each part of the scope narrows the key in turn, and the last key signs the text. */
static void add_signature(struct buffer *out, const char *key, struct span scope, struct span text)
{
	auto_buffer struct buffer current = { 0 };
	unsigned char digest[SHA256_DIGEST_LENGTH];
	bool more = true;

	buffer_printf(&current, "AWS4%s", key);
	for (struct span part; more;) {
		more = span_next(&scope, "/", &part);
		part = more ? part : text;
		must(HMAC(EVP_sha256(), buffer_text(&current), (int)buffer_length(&current),
			  (const unsigned char *)part.data, part.length, digest, NULL));
		buffer_truncate(&current, 0);
		buffer_add(&current, digest, sizeof(digest));
	}
	add_hex(out, digest);
}

int sigv4_sign(struct flow *request, const char *id, const char *key, struct mask *mask,
	       struct error *err)
{
	auto_buffer struct buffer canonical = { 0 }, listed = { 0 }, text = { 0 },
				  signature = { 0 };
	struct span path, query, date = { 0 }, hash = { 0 };
	struct claim claim = { 0 };

	if (!read_claim(request, &claim) || (id && !span_is(claim.key_id, id)))
		return 0;
	if (headers_find(&request->headers, "x-amz-date", &date) != 1)
		return fail(err, ERR_INVALID,
			    "the request was not signed anew; have the client send X-Amz-Date");
	if (headers_find(&request->headers, BODY_HASH, &hash) ?
		    span_starts(hash, "STREAMING-AWS4") :
		    !request->collecting)
		return fail(err, ERR_LIMIT,
			    "a body that is signed in chunks, or is over 4 MiB with no hash, "
			    "cannot be signed anew; turn off the client's payload signing");
	span_split(request->target, '?', &path, &query);
	buffer_printf(&canonical, "%.*s\n", SPAN_ARGS(request->method));
	add_path(&canonical, path, claim.scope);
	buffer_add_byte(&canonical, '\n');
	add_query(&canonical, query);
	buffer_add_byte(&canonical, '\n');
	add_headers(&canonical, request, claim.signed_headers, &listed);
	if (hash.data)
		buffer_add_span(&canonical, hash);
	else
		add_hash(&canonical, buffer_span(&request->body));
	buffer_printf(&text, ALGORITHM "\n%.*s\n%.*s\n", SPAN_ARGS(date), SPAN_ARGS(claim.scope));
	add_hash(&text, buffer_span(&canonical));
	add_signature(&signature, key, claim.scope, buffer_span(&text));
	mask_add(mask, buffer_text(&signature));

	auto_free char *header =
		xformat(ALGORITHM " Credential=%.*s/%.*s, SignedHeaders=%s, Signature=%s",
			SPAN_ARGS(claim.key_id), SPAN_ARGS(claim.scope), buffer_text(&listed),
			buffer_text(&signature));
	flow_set_header(request, "Authorization", header);
	return 0;
}

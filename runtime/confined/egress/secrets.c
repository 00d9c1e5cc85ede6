#include "runtime/confined/egress/secrets.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <string.h>

#include "runtime/lib/base/text.h"

struct substitution {
	const struct secret_section *secret;
	const char *value, *encoded; /* the second as a URL holds it */
	struct flow *request;
	struct mask *mask;
};

/* Returns whether the placeholder was there. */
static bool add_replaced(struct buffer *out, struct span text, const char *placeholder,
			 const char *value)
{
	bool found = false;

	for (size_t at; (at = span_find(text, span_of(placeholder))) < text.length; found = true) {
		buffer_add_span(out, span_first(text, at));
		buffer_add_text(out, value);
		text = span_after(text, at + strlen(placeholder));
	}
	buffer_add_span(out, text);
	return found;
}

static bool add_replaced_basic(struct buffer *out, struct span header,
			       const struct substitution *with)
{
	struct span scheme, token;
	auto_buffer struct buffer plain = { 0 }, real = { 0 }, encoded = { 0 };

	if (!span_split(header, ' ', &scheme, &token) || !span_is_folded(scheme, "basic"))
		return false;
	token = span_trim(token);

	int length = EVP_DecodeBlock((unsigned char *)buffer_reserve(&plain, token.length + 3),
				     (const unsigned char *)token.data, (int)token.length);
	int padding = span_ends(token, "=") + span_ends(token, "==");
	if (length < padding)
		return false;
	buffer_commit(&plain, (size_t)(length - padding));
	if (!add_replaced(&real, buffer_span(&plain), with->secret->placeholder, with->value))
		return false;
	text_base64(&encoded, buffer_span(&real));
	mask_add(with->mask, buffer_text(&encoded));
	buffer_printf(out, "Basic %s", buffer_text(&encoded));
	return true;
}

static bool is_listed(const struct entries *names, struct span name, bool fold_case)
{
	for (size_t i = 0; i < names->count; i++)
		if ((fold_case ? span_is_folded : span_is)(name, names->items[i].value))
			return true;
	return false;
}

static void fill_headers(const struct substitution *with)
{
	struct headers *headers = &with->request->headers;

	for (struct header *header = headers->items; header < headers->items + headers->count;
	     header++) {
		bool authorizes = span_is_folded(header->name, "authorization");
		auto_buffer struct buffer value = { 0 };

		if (!authorizes && !is_listed(&with->secret->headers, header->name, true))
			continue;
		if ((authorizes && add_replaced_basic(&value, header->value, with)) ||
		    add_replaced(&value, header->value, with->secret->placeholder, with->value))
			header->value = flow_keep(with->request, buffer_span(&value));
	}
}

static void fill_target(const struct substitution *with)
{
	const struct secret_section *secret = with->secret;
	auto_buffer struct buffer target = { 0 };
	struct span path, rest, field, key, value;
	bool more = span_split(with->request->target, '?', &path, &rest);

	add_replaced(&target, path, secret->placeholder,
		     secret->in_path.value ? with->encoded : secret->placeholder);
	for (char separator = '?'; more; separator = '&') {
		more = span_split(rest, '&', &field, &rest);
		buffer_add_byte(&target, separator);
		/* To some servers, what follows a semicolon is under another key. */
		if (span_split(field, '=', &key, &value) &&
		    is_listed(&secret->query_keys, key, false) && !span_has(value, ';'))
			add_replaced(&target, field, secret->placeholder, with->encoded);
		else
			buffer_add_span(&target, field);
	}
	with->request->target = flow_keep(with->request, buffer_span(&target));
}

static char *url_encoded(const char *text)
{
	struct buffer out = { 0 };

	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		buffer_printf(&out, isalnum(*c) || strchr("-._~", *c) ? "%c" : "%%%02X", *c);
	return buffer_take_text(&out);
}

void secrets_apply(const struct policy *policy, const json_t *values, const struct host *host,
		   bool secure, struct flow *request, struct mask *mask)
{
	for (size_t i = 0; i < policy->secrets.count; i++) {
		const struct secret_section *secret = &policy->secrets.items[i];
		const char *value = json_text(values, secret->name);

		if (*value == '\0' || !host_patterns_match(&secret->hosts, host))
			continue;

		auto_free char *encoded = url_encoded(value);
		struct substitution with = { secret, value, encoded, request, mask };
		mask_add(mask, value);
		mask_add(mask, encoded);
		if (secure) {
			fill_headers(&with);
			fill_target(&with);
		}
	}
}

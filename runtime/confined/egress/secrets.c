#include "runtime/confined/egress/secrets.h"

#include <openssl/evp.h>
#include <string.h>

#include "runtime/confined/egress/sigv4.h"
#include "runtime/lib/base/text.h"

#define FORM "application/x-www-form-urlencoded"
#define JSON "application/json"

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

	text_percent_encode(&out, span_of(text), "");
	return buffer_take_text(&out);
}

static bool has_type(const struct flow *request, const char *wanted)
{
	struct span type, coding;

	return headers_find(&request->headers, "content-type", &type) == 1 &&
	       headers_find(&request->headers, "content-encoding", &coding) == 0 &&
	       span_is_folded(span_trim(span_first(type, span_until(type, ";"))), wanted);
}

static void fill_form(const struct substitution *with, struct span form, struct buffer *out)
{
	struct span field, key, value;

	for (bool more = true; more;) {
		more = span_split(form, '&', &field, &form);
		if (span_split(field, '=', &key, &value) &&
		    is_listed(&with->secret->body_fields, key, false) &&
		    span_is(value, with->secret->placeholder))
			buffer_printf(out, "%.*s=%s", SPAN_ARGS(key), with->encoded);
		else
			buffer_add_span(out, field);
		buffer_add_text(out, more ? "&" : "");
	}
}

/* Only at the top: deeper down a server is likely to store what it is sent, or to show it. */
static void fill_json(const struct substitution *with, struct span text, struct buffer *out)
{
	json_auto_t *object =
		json_loadb(text.data, text.length, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
	const struct entries *fields = &with->secret->body_fields;
	bool found = false;

	for (size_t i = 0; i < fields->count; i++) {
		if (strcmp(json_text(object, fields->items[i].value), with->secret->placeholder) ==
		    0) {
			json_put_text(object, fields->items[i].value, with->value);
			found = true;
		}
	}
	if (found)
		json_write(out, object, JSON_COMPACT);
}

static void fill_body(const struct substitution *with)
{
	struct flow *request = with->request;
	auto_buffer struct buffer filled = { 0 };

	if (!request->collecting || with->secret->body_fields.count == 0)
		return;
	if (has_type(request, FORM))
		fill_form(with, buffer_span(&request->body), &filled);
	else if (has_type(request, JSON))
		fill_json(with, buffer_span(&request->body), &filled);
	if (buffer_length(&filled) > 0)
		flow_replace_body(request, buffer_span(&filled));
}

/* "" unless it is bound to the host. */
static const char *value_of(const struct secrets *secrets, const struct secret_section *secret)
{
	return host_patterns_match(&secret->hosts, secrets->host) ?
		       json_text(secrets->values, secret->name) :
		       "";
}

bool secrets_need_body(const struct secrets *secrets, const struct flow *request)
{
	for (size_t i = 0; i < secrets->policy->secrets.count && secrets->secure &&
			   request->length <= CALL_BODY_BYTES_MAX;
	     i++) {
		const struct secret_section *secret = &secrets->policy->secrets.items[i];

		if (*value_of(secrets, secret) &&
		    ((secret->body_fields.count > 0 &&
		      (has_type(request, FORM) || has_type(request, JSON))) ||
		     (secret->signature.value && sigv4_needs_body(request))))
			return true;
	}
	return false;
}

void secrets_apply(const struct secrets *secrets, struct flow *request, struct mask *mask)
{
	for (size_t i = 0; i < secrets->policy->secrets.count; i++) {
		const struct secret_section *secret = &secrets->policy->secrets.items[i];
		const char *value = value_of(secrets, secret);

		if (*value == '\0')
			continue;

		auto_free char *encoded = url_encoded(value);
		auto_buffer struct buffer quoted = { 0 };
		struct substitution with = { secret, value, encoded, request, mask };
		mask_add(mask, value);
		mask_add(mask, encoded);
		/* As JSON holds it, without the quotation marks. */
		if (secret->body_fields.count > 0) {
			json_write_text(&quoted, span_of(value));
			buffer_truncate(&quoted, buffer_length(&quoted) - 1);
			mask_add(mask, buffer_text(&quoted) + 1);
		}
		if (secrets->secure && !secret->signature.value) { /* a signing key is never sent */
			fill_headers(&with);
			fill_target(&with);
			fill_body(&with);
		}
	}
}

static bool holds(struct span text, const struct secret_section *secret)
{
	return span_find(text, span_of(secret->placeholder)) < text.length;
}

/* Of a body that streams, only what has already arrived is seen. */
static int check_replaced(const struct secrets *secrets, const struct secret_section *secret,
			  const struct flow *request, struct error *err)
{
	auto_free char *key =
		holds(buffer_span(&request->body), secret) ? xstrdup("body = FIELD") :
		holds(request->target, secret) ? xstrdup("query = KEY' or 'path = yes") :
						 NULL;

	for (size_t i = 0; !key && i < request->headers.count; i++)
		if (holds(request->headers.items[i].value, secret))
			key = xformat("header = %.*s",
				      SPAN_ARGS(span_first(request->headers.items[i].name, 64)));
	if (!key)
		return 0;
	error_set(err, ERR_DENIED, "the placeholder of %s went to %s in place of the secret",
		  secret->name, secrets->host->text);
	if (!host_patterns_match(&secret->hosts, secrets->host))
		return fail_advising(err,
				     "if that host may have it, add 'host = %s' to [secret %s]",
				     secrets->host->text, secret->name);
	if (!secrets->secure)
		return fail_advising(err, "a secret is sent only over TLS, so use https");
	if (secret->body_fields.count > 0 && holds(buffer_span(&request->body), secret))
		return fail_advising(
			err, "it has to be the whole value of a field that 'body' names, in a form "
			     "or at the top of JSON with no repeated key or integer over 63 bits");
	return fail_advising(err, "if it belongs there, add '%s' to [secret %s]", key,
			     secret->name);
}

/* The last that the policy sets, or NULL. */
static const char *key_id_of(const struct policy *policy)
{
	static const char prefix[] = "AWS_ACCESS_KEY_ID=";

	for (size_t i = policy->set.count; i > 0; i--)
		if (span_starts(span_of(policy->set.items[i - 1].value), prefix))
			return policy->set.items[i - 1].value + strlen(prefix);
	return NULL;
}

int secrets_finish(const struct secrets *secrets, struct flow *request, struct mask *mask,
		   struct error *err)
{
	int result = 0;

	for (size_t i = 0; i < secrets->policy->secrets.count; i++) {
		const struct secret_section *secret = &secrets->policy->secrets.items[i];
		const char *value = value_of(secrets, secret);

		if ((secret->signature.value && secrets->secure && *value &&
		     sigv4_sign(request, key_id_of(secrets->policy), value, mask, err) < 0) ||
		    (result == 0 && check_replaced(secrets, secret, request, err) < 0))
			result = -1;
	}
	return result;
}

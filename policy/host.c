#include "policy/host.h"

#include <stdio.h>
#include <string.h>

#include "runtime/lib/base/text.h"

/* A resolver reads a name that ends in a number, such as 127.1 or 0x7f000001, as an address. */
static bool is_number(struct span label)
{
	if (span_starts(label, "0x"))
		return span_while(span_after(label, 2), "0123456789abcdef") == label.length - 2;
	return span_while(label, "0123456789") == label.length;
}

static bool is_name(const char *text)
{
	struct span rest = span_of(text), label;

	if (strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != rest.length || *text == '-')
		return false;
	for (bool more = true; more;) {
		more = span_split(rest, '.', &label, &rest);
		if (label.length == 0 || label.length > HOST_LABEL_MAX)
			return false;
	}
	return !is_number(label);
}

struct host host_from_address(struct address address)
{
	struct host host = { .literal = true, .address = address };

	snprintf(host.text, sizeof(host.text), "%s", address_text(address).text);
	return host;
}

bool host_parse(struct span text, struct host *host)
{
	struct address address;

	if (address_parse(text, &address)) {
		*host = host_from_address(address);
		return true;
	}
	*host = (struct host){ 0 };
	if (span_ends(text, "."))
		text.length--;
	if (!span_to_text(text, host->text, sizeof(host->text)))
		return false;
	text_lower(host->text);
	return is_name(host->text);
}

bool host_is_loopback(const struct host *host)
{
	if (host->literal)
		return address_classify(host->address) == ADDRESS_LOOPBACK;
	return strcmp(host->text, "localhost") == 0 || span_ends(span_of(host->text), ".localhost");
}

bool authority_parse(struct span text, struct host *host, uint16_t *port)
{
	size_t length = span_starts(text, "[") ? span_until(text, "]") + 1 : span_until(text, ":");
	struct span rest = span_after(text, length);
	uint64_t number;

	if (!host_parse(span_first(text, length), host))
		return false;
	if (rest.length == 0)
		return true;
	if (!span_starts(rest, ":") || !span_to_number(span_after(rest, 1), UINT16_MAX, &number) ||
	    number == 0)
		return false;
	*port = (uint16_t)number;
	return true;
}

bool url_parse(struct span text, struct url *url)
{
	struct span scheme = span_first(text, span_find(text, span_of("://"))), authority, before,
		    after;

	*url = (struct url){ .secure = span_is_folded(scheme, "https") };
	url->port = url->secure ? 443 : 80;
	text = span_after(text, scheme.length + strlen("://"));
	url->rest = span_first(text, span_until(text, "#"));
	span_take(&url->rest, span_until(url->rest, "/?"), &authority);
	if (span_split(authority, '@', &before, &after)) {
		url->credentials = before;
		authority = after;
	}
	return (url->secure || span_is_folded(scheme, "http")) &&
	       authority_parse(authority, &url->host, &url->port);
}

struct authority_text authority_text(const struct host *host, uint16_t port)
{
	struct authority_text out;
	int used = snprintf(out.text, sizeof(out.text), strchr(host->text, ':') ? "[%s]" : "%s",
			    host->text);

	if (port != 0)
		snprintf(out.text + used, sizeof(out.text) - (size_t)used, ":%u", port);
	return out;
}

static int explain_bad_host(const char *text, struct error *err)
{
	const char *scheme = strstr(text, "://");
	struct span bare = span_of(scheme ? scheme + 3 : text);
	struct host host;
	uint16_t port = 0;

	error_set(err, ERR_INVALID, "'%s' is not a host", text);
	if (authority_parse(span_first(bare, span_until(bare, "/")), &host, &port))
		return port ? fail_advising(err, "write 'host = %s' and 'port = %u'", host.text,
					    port) :
			      fail_advising(err, "write 'host = %s'; paths go in 'allow'",
					    host.text);
	if (strchr(text, '*'))
		return fail_advising(err,
				     "a wildcard is the whole first label, as in *.example.com "
				     "or **.example.com");
	return fail_advising(err,
			     "write a name like api.example.com (in its xn-- form if it is not "
			     "ASCII), an address or a range");
}

int host_pattern_parse(struct arena *arena, const char *text, struct host_pattern *pattern,
		       struct error *err)
{
	struct span name = span_of(text);
	struct host host;

	if (host_parse(span_first(name, span_until(name, "/")), &host) && host.literal) {
		pattern->kind = HOST_RANGE;
		return range_parse(text, &pattern->range, err);
	}
	pattern->kind = span_starts(name, "**.") ? HOST_ANY_LABELS :
			span_starts(name, "*.")  ? HOST_ONE_LABEL :
						   HOST_EXACT;
	if (pattern->kind != HOST_EXACT)
		name = span_after(name, span_until(name, ".") + 1);
	if (!host_parse(name, &host) || host.literal)
		return explain_bad_host(text, err);
	pattern->name = arena_copy_text(arena, host.text);
	return 0;
}

bool host_pattern_matches(const struct host_pattern *pattern, const struct host *host)
{
	if (pattern->kind == HOST_RANGE || host->literal)
		return pattern->kind == HOST_RANGE && host->literal &&
		       range_contains(&pattern->range, host->address);
	if (pattern->kind == HOST_EXACT)
		return strcmp(host->text, pattern->name) == 0;
	for (const char *dot = host->text; (dot = strchr(dot, '.')); dot++) {
		if (strcmp(dot + 1, pattern->name) == 0)
			return true;
		if (pattern->kind == HOST_ONE_LABEL)
			break;
	}
	return false;
}

bool host_patterns_match(const struct host_patterns *patterns, const struct host *host)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (host_pattern_matches(&patterns->items[i], host))
			return true;
	return false;
}

bool host_pattern_includes(const struct host_pattern *outer, const struct host_pattern *inner)
{
	struct host sample = { 0 };

	if (outer->kind == HOST_RANGE || inner->kind == HOST_RANGE)
		return outer->kind == inner->kind && outer->range.prefix <= inner->range.prefix &&
		       range_contains(&outer->range, inner->range.first);
	snprintf(sample.text, sizeof(sample.text), "%s%s",
		 inner->kind == HOST_ANY_LABELS ? "*.*." :
		 inner->kind == HOST_ONE_LABEL  ? "*." :
						  "",
		 inner->name);
	return host_pattern_matches(outer, &sample) &&
	       (inner->kind != HOST_ANY_LABELS || outer->kind == HOST_ANY_LABELS);
}

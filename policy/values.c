#include "policy/values.h"

#include <ctype.h>
#include <string.h>

#include "policy/share.h"
#include "policy/tool.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"

#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

int value_ignored(const struct parsing *parsing, struct error *err)
{
	return 0;
}

int value_choice(const struct parsing *parsing, struct error *err)
{
	const struct keyword *keywords = parsing->key->keywords;
	auto_free char *word = xstrdup(parsing->entry.value);
	auto_buffer struct buffer known = { 0 };
	struct suggestion near = { .typed = word };
	struct choice *choice = parsing->field;
	unsigned long listed = 0;

	text_lower(word);
	for (char *underscore; (underscore = strchr(word, '_'));)
		*underscore = '-';
	for (const struct keyword *keyword = keywords; keyword->name; keyword++) {
		if (strcmp(word, keyword->name) == 0) {
			choice->value |= keyword->value;
			choice->origin = parsing->entry.origin;
			return 0;
		}
	}
	for (const struct keyword *keyword = keywords; keyword->name; keyword++) {
		if (listed & 1UL << keyword->value) /* another word for one that is listed */
			continue;
		buffer_printf(&known, "%s%s", listed ? ", " : "", keyword->name);
		listed |= 1UL << keyword->value;
		if (strlen(word) > 1)
			suggestion_offer(&near, keyword->name);
	}
	error_set(err, ERR_INVALID, "'%s' is not a value of '%s' in this version of Cordon",
		  parsing->entry.value, parsing->key->name);
	return near.best ? fail_advising(err, "did you mean '%s'?", near.best) :
			   fail_advising(err, "it takes: %s", buffer_text(&known));
}

int value_entry(const struct parsing *parsing, struct error *err)
{
	struct entries *entries = parsing->field;

	*list_append(parsing->arena, entries) = parsing->entry;
	return 0;
}

int value_variable(const struct parsing *parsing, struct error *err)
{
	const char *name = parsing->entry.value;

	if (strchr(name, '='))
		return fail(err, ERR_INVALID, "'%s' has a value; write 'set = %s'", name, name);
	if (strspn(name, NAME_BYTES "*") != strlen(name) || isdigit((unsigned char)*name))
		return fail(err, ERR_INVALID,
			    "'%s' is not a variable's name; write it like LANG or LC_*", name);
	return value_entry(parsing, err);
}

bool is_assignment(struct span text)
{
	size_t length = span_while(text, NAME_BYTES);

	return length > 0 && !isdigit((unsigned char)text.data[0]) &&
	       span_starts(span_after(text, length), "=");
}

int value_assignment(const struct parsing *parsing, struct error *err)
{
	if (!is_assignment(span_of(parsing->entry.value)))
		return fail(err, ERR_INVALID,
			    "'%s' is not NAME=VALUE; write it like CI=true, or use 'pass' "
			    "for the host's value",
			    parsing->entry.value);
	return value_entry(parsing, err);
}

int value_duration(const struct parsing *parsing, struct error *err)
{
	return duration_parse(parsing->entry.value, parsing->field, err);
}

int value_size(const struct parsing *parsing, struct error *err)
{
	const char *text = parsing->entry.value;
	uint64_t *bytes = parsing->field;

	if (size_parse(text, bytes, err) < 0)
		return -1;
	if (*bytes > 0 && *bytes < 1 << 20)
		return fail(err, ERR_INVALID,
			    "'%s' is less than 1M; write it like 512M or 4G, or 0 for no limit",
			    text);
	return 0;
}

int value_count(const struct parsing *parsing, struct error *err)
{
	enum { PIDS_MAX = 4 << 20 }; /* the kernel's own */

	if (span_to_number(span_of(parsing->entry.value), PIDS_MAX - 1, parsing->field))
		return 0;
	return fail(err, ERR_INVALID,
		    "'%s' is not a count below %d; write it like 1024, or 0 for no limit",
		    parsing->entry.value, PIDS_MAX);
}

int value_cores(const struct parsing *parsing, struct error *err)
{
	uint64_t *thousandths = parsing->field;

	if (cores_parse(parsing->entry.value, thousandths, err) < 0)
		return -1;
	if (*thousandths > 0 && *thousandths < 10)
		return fail(err, ERR_INVALID,
			    "'%s' is less than 0.01 of a processor; give more, or 0 for no limit",
			    parsing->entry.value);
	return 0;
}

int value_mount(const struct parsing *parsing, struct error *err)
{
	struct policy *policy = parsing->field;
	auto_share struct share share = { 0 };

	if (share_parse(parsing->entry.value, &share, err) < 0)
		return -1;

	struct entries *entries = share.read_only ? &policy->read : &policy->write;
	*list_append(parsing->arena, entries) =
		(struct entry){ arena_copy_text(parsing->arena, share.folder),
				parsing->entry.resolved, parsing->entry.origin,
				arena_copy_text(parsing->arena, share.inside) };
	return 0;
}

int value_tool(const struct parsing *parsing, struct error *err)
{
	if (parsing->stored)
		tool_compile(parsing->field, parsing->stored);
	return 0;
}

int check_home_path(const char *path, struct error *err)
{
	auto_free char *clean = path_clean("/", *path ? path + 1 : path);

	if (*path == '~' && clean[1] && strcmp(clean, path + 1) == 0)
		return 0;
	return fail(err, ERR_INVALID,
		    "'%s' is not a file in the sandbox's home; write it like "
		    "~/.config/app/settings.json",
		    path);
}

int value_home_path(const struct parsing *parsing, struct error *err)
{
	return check_home_path(parsing->entry.value, err) < 0 ? -1 : value_entry(parsing, err);
}

int value_fake_ip_range(const struct parsing *parsing, struct error *err)
{
	struct range *range = parsing->field;

	if (range_parse(parsing->entry.value, range, err) < 0)
		return -1;

	uint32_t first_byte = address_to_v4(range->first) >> 24;
	if (!address_is_v4(range->first) || !range_is_explicit(range) || range->prefix > 128 - 8 ||
	    first_byte == 0 || first_byte == 127 || first_byte >= 224)
		return fail(err, ERR_INVALID,
			    "'%s' cannot hold fake IPs; name a unicast IPv4 range "
			    "from /8 to /24, like 100.96.0.0/16",
			    parsing->entry.value);
	return 0;
}

int value_host(const struct parsing *parsing, struct error *err)
{
	struct host_patterns *hosts = parsing->field;

	return host_pattern_parse(parsing->arena, parsing->entry.value,
				  list_append(parsing->arena, hosts), err);
}

int value_port(const struct parsing *parsing, struct error *err)
{
	struct port_ranges *ports = parsing->field;
	struct span from, to;
	uint64_t first, last;

	if (!span_split(span_of(parsing->entry.value), '-', &from, &to))
		to = from;
	if (!span_to_number(from, UINT16_MAX, &first) || !span_to_number(to, UINT16_MAX, &last) ||
	    first == 0 || last < first)
		return fail(err, ERR_INVALID,
			    "'%s' is not a port; write a number from 1 to 65535, or a range "
			    "like 8000-8100",
			    parsing->entry.value);
	*list_append(parsing->arena, ports) =
		(struct port_range){ (uint16_t)first, (uint16_t)last };
	return 0;
}

int value_rule(const struct parsing *parsing, struct error *err)
{
	struct rules *rules = parsing->field;
	struct rule *rule = list_append(parsing->arena, rules);

	rule->origin = parsing->entry.origin;
	return rule_parse(parsing->arena, parsing->entry.value, rule, err);
}

int value_shape(const struct parsing *parsing, struct error *err)
{
	struct span before, after;
	static const char plain[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._";

	if (!span_split(span_of(parsing->entry.value), '*', &before, &after) ||
	    span_while(before, plain) < before.length || span_while(after, plain) < after.length)
		return fail(err, ERR_INVALID,
			    "'%s' is not a shape; write one * among letters, digits, '-', '.' and "
			    "'_', like xoxb-*",
			    parsing->entry.value);
	return value_entry(parsing, err);
}

int value_address(const struct parsing *parsing, struct error *err)
{
	struct addresses *addresses = parsing->field;

	if (!address_parse(span_of(parsing->entry.value), list_append(parsing->arena, addresses)))
		return fail(err, ERR_INVALID,
			    "'%s' is not an IP address; write it like 127.0.0.1 or ::1, "
			    "with any port in 'port'",
			    parsing->entry.value);
	return 0;
}

int value_private(const struct parsing *parsing, struct error *err)
{
	struct ranges *ranges = parsing->field;
	struct range *range = list_append(parsing->arena, ranges);

	if (range_parse(parsing->entry.value, range, err) < 0)
		return -1;
	if (!range_is_explicit(range))
		return fail(err, ERR_INVALID,
			    "'%s' is too wide to be a grant; name each range, like 10.0.0.0/8",
			    parsing->entry.value);
	return 0;
}

int value_call(const struct parsing *parsing, struct error *err)
{
	struct call_rules *rules = parsing->field;
	struct call_rule *rule = list_append(parsing->arena, rules);

	rule->origin = parsing->entry.origin;
	return call_rule_parse(parsing->arena, parsing->entry.value, rule, err);
}

/* These two do not repeat a bad value, which may be the secret itself. */

int value_source(const struct parsing *parsing, struct error *err)
{
	struct span kind, rest;

	if (!span_split(span_of(parsing->entry.value), ':', &kind, &rest) || rest.length == 0 ||
	    !(span_is(kind, "env") || span_is(kind, "file") || span_is(kind, "command") ||
	      span_is(kind, "provider") ||
	      (span_is(kind, "auto") && strcmp(parsing->key->section, "secret") == 0)))
		return fail(err, ERR_INVALID,
			    "'%s' names where the value is kept, never the value; write env:NAME, "
			    "file:PATH, command:CMD or provider:NAME",
			    parsing->key->name);
	return value_entry(parsing, err);
}

int value_proxy(const struct parsing *parsing, struct error *err)
{
	struct proxy *proxy = parsing->field;

	if (!url_parse(span_of(parsing->entry.value), &proxy->url) || proxy->url.secure ||
	    proxy->url.rest.length > 1)
		return fail(err, ERR_INVALID,
			    "'upstream_proxy' is not a plain HTTP proxy; write it like "
			    "http://proxy.corp:3128 or http://USER:PASSWORD@proxy.corp:3128");
	proxy->origin = parsing->entry.origin;
	return 0;
}

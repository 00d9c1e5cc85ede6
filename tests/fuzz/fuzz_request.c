/* The parts of a request that rules are matched against: paths, hosts, globs and calls. */
#include <arpa/inet.h>
#include <string.h>

#include "policy/calls.h"
#include "policy/glob.h"
#include "policy/host.h"
#include "policy/rule.h"
#include "tests/fuzz/support.h"

static void check_normal(struct arena *arena, const struct target *once)
{
	auto_free char *closed = xformat("%s/", once->path);
	struct target twice;
	struct error err;

	check(!strstr(once->path, "//") && !strstr(closed, "/./") && !strstr(closed, "/../"));
	check(!strcasestr(once->path, "%2e") && !strpbrk(once->path, "\\ #?"));
	check(is_harmless_text(span_of(once->path), ""));
	if (strlen(once->path) > TARGET_BYTES_MAX)
		return;
	check(target_parse(arena, span_of(once->path), &twice, &err) == 0);
	check_same(span_of(once->path), span_of(twice.path));
	for (int i = 0; i < READING_COUNT; i++)
		check_same(span_of(once->readings[i]), span_of(twice.readings[i]));
}

/* A path, and a rule. What the rule allows, it would also deny. */
static void read_path(struct span input)
{
	auto_arena struct arena arena = { 0 };
	struct rule rule = { 0 };
	struct target target;
	struct error err;

	if (target_parse(&arena, take_until(&input, '\n'), &target, &err) < 0)
		return;
	check_normal(&arena, &target);

	auto_free char *text = span_dup(span_first(input, 200));
	if (rule_parse(&arena, text, &rule, &err) < 0)
		return;
	for (int i = 0; i < READING_COUNT; i++)
		check(rule_allows(&rule, method_bit("GET"), &target, (enum reading)i) <=
		      rule_denies(&rule, method_bit("GET"), &target, (enum reading)i));
}

static void check_host(const struct host *host, uint16_t port)
{
	uint16_t port_again = 0;
	struct host again;

	check(authority_parse(span_of(authority_text(host, port).text), &again, &port_again));
	check_same(span_of(host->text), span_of(again.text));
	check(port == port_again && host->literal == again.literal &&
	      address_equal(host->address, again.address));
	check(host->text[strspn(host->text, "abcdefghijklmnopqrstuvwxyz0123456789-_.:")] == '\0');
	check(host->literal ||
	      !inet_aton(host->text, NULL)); /* nor would a resolver take it for one */
}

/* A URL or an authority, and two patterns. */
static void read_host(struct span input)
{
	struct span text = take_until(&input, '\n');
	auto_free char *first = span_dup(take_until(&input, '\n')), *second = span_dup(input);
	auto_arena struct arena arena = { 0 };
	struct host_pattern outer = { 0 }, inner = { 0 };
	struct error err;
	struct url url;

	if (!url_parse(text, &url) && !authority_parse(text, &url.host, &url.port))
		return;
	check_host(&url.host, url.port);
	check(!url.host.literal || *address_class_name(address_classify(url.host.address)));
	check(host_pattern_parse(&arena, url.host.text, &inner, &err) == 0 &&
	      host_pattern_matches(&inner, &url.host));
	if (host_pattern_parse(&arena, first, &outer, &err) == 0 &&
	    host_pattern_parse(&arena, second, &inner, &err) == 0 &&
	    host_pattern_matches(&inner, &url.host) && host_pattern_includes(&outer, &inner))
		check(host_pattern_matches(&outer, &url.host));
}

/* What glob.h says, by trying every way. */
static bool matches_slowly(struct span glob, struct span text)
{
	size_t stars = span_while(glob, "*");

	if (glob.length == 0)
		return text.length == 0;
	if ((span_is(glob, "/**") || span_starts(glob, "/**/")) &&
	    matches_slowly(span_after(glob, 3), text))
		return true;
	if (stars == 0)
		return text.length > 0 && text.data[0] == glob.data[0] &&
		       matches_slowly(span_after(glob, 1), span_after(text, 1));
	return matches_slowly(span_after(glob, stars), text) ||
	       (text.length > 0 && (stars > 1 || text.data[0] != '/') &&
		matches_slowly(glob, span_after(text, 1)));
}

static void read_glob(struct span text)
{
	struct span glob = span_first(take_until(&text, '\n'), 200);
	bool matches = glob_matches(glob, text, 0);

	check(glob_matches(glob, glob, GLOB_NO_SEGMENTS));
	check(matches <= glob_matches(glob, text, GLOB_FOLD_CASE));
	if (glob.length <= 12 && text.length <= 12)
		check(matches == matches_slowly(glob, text));
}

typedef void call_reader(struct arena *, const struct payload *, struct calls *);

static void add_calls(struct buffer *out, call_reader *read, const struct payload *payload)
{
	auto_arena struct arena arena = { 0 };
	struct calls calls = { 0 };

	read(&arena, payload, &calls);
	check(calls.understood == !calls.problem);
	for (size_t i = 0; calls.understood && i < calls.count; i++)
		buffer_printf(out, "%s %s %s\n", calls.items[i].kind, calls.items[i].subject,
			      calls.items[i].name);
	check(!calls.understood || calls.count <= CALLS_MAX);
}

/* A document means the same as a body, inside JSON and in the URL. */
static void read_graphql(struct span input)
{
	auto_buffer struct buffer plain = { 0 }, wrapped = { 0 }, in_url = { 0 };
	auto_buffer struct buffer body = { 0 }, query = { 0 };
	json_auto_t *object = json_pack("{s:s%}", "query", input.data, input.length);

	add_calls(&plain, calls_from_graphql,
		  &(struct payload){ span_of("application/graphql"), input });
	if (!object || span_has(input, '\0'))
		return;
	json_write(&body, object, 0);
	add_calls(&wrapped, calls_from_graphql,
		  &(struct payload){ span_of("application/json"), buffer_span(&body) });
	check_same(buffer_span(&plain), buffer_span(&wrapped));
	buffer_add_text(&query, "query=");
	for (size_t i = 0; i < input.length; i++)
		buffer_add(&query,
			   (char[]){ '%', "0123456789abcdef"[input.data[i] >> 4 & 15],
				     "0123456789abcdef"[input.data[i] & 15] },
			   3);
	add_calls(&in_url, calls_from_graphql, &(struct payload){ .query = buffer_text(&query) });
	check_same(buffer_span(&plain), buffer_span(&in_url));
}

/* A type, a query and a body. How its JSON is spaced and escaped changes nothing. */
static void read_payload(struct span input)
{
	static call_reader *const readers[] = { calls_from_graphql, calls_from_rpc };
	struct span type = take_until(&input, '\n');
	auto_free char *query = span_dup(take_until(&input, '\n'));
	json_auto_t *value = json_loadb(input.data, input.length, JSON_REJECT_DUPLICATES, NULL);
	auto_free char *spaced =
		value ? json_dumps(value, JSON_INDENT(0) | JSON_ENSURE_ASCII) : NULL;

	for (size_t i = 0; i < COUNT(readers); i++) {
		auto_buffer struct buffer before = { 0 }, after = { 0 };

		add_calls(&before, readers[i], &(struct payload){ type, input, query });
		if (!spaced)
			continue;
		add_calls(&after, readers[i], &(struct payload){ type, span_of(spaced), query });
		check_same(buffer_span(&before), buffer_span(&after));
	}
}

void fuzz_one(struct span input)
{
	PICK_PARSER(input, read_path, read_host, read_glob, read_graphql, read_payload);
}

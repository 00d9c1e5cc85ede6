/* Seeded random inputs for the glob matcher, the path normaliser and the rules on top of both. */
#include "tests/unit/support.h"

#include <regex.h>
#include <string.h>

#include "policy/decide.h"
#include "policy/glob.h"
#include "policy/rule_index.h"

enum { TRIALS = 20000 };

static void glob_to_regex(struct buffer *out, const char *glob)
{
	buffer_add_byte(out, '^');
	while (*glob) {
		size_t stars = strspn(glob, "*");
		bool optional = strncmp(glob, "/**", 3) == 0 && (glob[3] == '/' || glob[3] == '\0');

		if (optional || stars > 0)
			buffer_add_text(out, optional ? "(/.*)?" : stars > 1 ? ".*" : "[^/]*");
		else
			buffer_add_byte(out, *glob);
		glob += optional ? 3 : stars ? stars : 1;
	}
	buffer_add_byte(out, '$');
}

static void test_glob_agrees_with_a_regular_expression(void **state)
{
	static const char *const glob_pieces[] = { "a", "b", "/", "*", "/**", NULL };
	static const char *const text_pieces[] = { "a", "b", "/", NULL };
	int matched = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		auto_buffer struct buffer glob = { 0 }, text = { 0 }, expression = { 0 };
		regex_t regex;

		random_text(&glob, glob_pieces, 5);
		random_text(&text, text_pieces, 6);
		glob_to_regex(&expression, buffer_text(&glob));
		assert_int_equal(
			regcomp(&regex, buffer_text(&expression), REG_EXTENDED | REG_NOSUB), 0);

		bool wanted = regexec(&regex, buffer_text(&text), 0, NULL, 0) == 0;
		regfree(&regex);
		matched += wanted;
		expect(glob_matches(buffer_span(&glob), buffer_span(&text), 0) == wanted,
		       "'%s' on '%s'", buffer_text(&glob), buffer_text(&text));
	}
	assert_in_range(matched, TRIALS / 20, TRIALS / 2);
}

/* A backtracking matcher would not finish this. */
static void test_glob_copes_with_a_hostile_text(void **state)
{
	auto_free char *zeros = xformat("%0*d", TARGET_BYTES_MAX, 0);

	assert_false(glob_matches(span_of("*0*0*0*0*0*0*0*0*0*0*0*0*1"), span_of(zeros), 0));
	assert_true(glob_matches(span_of("*0*0*0*0*0*0*0*0*0*0*0*0*0"), span_of(zeros), 0));
}

static const char *const path_pieces[] = {
	"/",  "/",   "/",   "a",   "admin", "ADMIN", "%61dmin",  ".",
	"..", "%2e", "%2f", "%5C", "%25",   ";x",    "\xc3\xa9", NULL,
};

static bool random_target(struct arena *arena, struct target *target)
{
	auto_buffer struct buffer path = { 0 };
	struct error err;

	buffer_add_byte(&path, '/');
	random_text(&path, path_pieces, 7);
	return target_parse(arena, buffer_span(&path), target, &err) == 0;
}

static void test_normal_path_is_a_fixed_point_without_dots_or_doubled_slashes(void **state)
{
	int accepted = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		auto_arena struct arena arena = { 0 };
		struct target once, twice;
		struct error err;

		if (!random_target(&arena, &once))
			continue;
		accepted++;

		auto_free char *closed = xformat("%s/", once.path);
		expect(!strstr(once.path, "//") && !strstr(closed, "/./") &&
			       !strstr(closed, "/../") && !strcasestr(once.path, "%2e"),
		       "%s", once.path);
		assert_int_equal(target_parse(&arena, span_of(once.path), &twice, &err), 0);
		assert_string_equal(once.path, twice.path);
	}
	assert_in_range(accepted, TRIALS / 2, TRIALS - 1);
}

/*
 * A server that decodes everything, takes either slash, ignores case and ;x, and then resolves
 * dots.
 */
static bool lax_server_serves_admin(const char *path)
{
	auto_buffer struct buffer decoded = { 0 };
	struct span segment, first = { 0 };
	int depth = 0;

	target_decode_field(&decoded, span_of(path));
	for (struct span rest = buffer_span(&decoded); span_next(&rest, "/\\", &segment);) {
		segment = span_first(segment, span_until(segment, ";"));
		if (span_is(segment, ".."))
			depth -= depth > 0;
		else if (segment.length > 0 && !span_is(segment, ".") && depth++ == 0)
			first = segment;
	}
	return depth > 0 && span_is_folded(first, "admin");
}

static void test_deny_catches_whatever_a_lax_server_would_serve(void **state)
{
	auto_arena struct arena rules = { 0 };
	struct rule rule = { 0 };
	struct error err;
	int served = 0;

	assert_int_equal(rule_parse(&rules, "* /admin/**", &rule, &err), 0);
	for (int trial = 0; trial < 10 * TRIALS; trial++) {
		auto_arena struct arena arena = { 0 };
		struct target target;
		bool denied = false;

		if (!random_target(&arena, &target) || !lax_server_serves_admin(target.path))
			continue;
		served++;
		for (int reading = 0; reading < READING_COUNT; reading++)
			denied |= rule_denies(&rule, method_bit("GET"), &target,
					      (enum reading)reading);
		expect(denied, "%s", target.path);
	}
	assert_true(served > 1000);
}

/* Servers take some of these steps, in this order, and some resolve dot segments first. */
enum {
	EARLY_DOTS = 1,
	DECODE = 2,
	BACKSLASH = 4,
	PARAMETERS = 8,
	MERGE = 16,
	DOTS = 32,
	SERVERS = 64
};

static void read_as(unsigned steps, struct span path, struct buffer *out)
{
	auto_buffer struct buffer early = { 0 }, decoded = { 0 };

	if (steps & EARLY_DOTS) {
		read_as(DOTS, path, &early);
		path = buffer_span(&early);
	}
	if (steps & DECODE) {
		target_decode_field(&decoded, path);
		path = buffer_span(&decoded);
	}
	while (path.length > 0) {
		path = span_after(path, 1);

		struct span segment =
			span_first(path, span_until(path, steps & BACKSLASH ? "/\\" : "/"));
		path = span_after(path, segment.length);
		if (steps & PARAMETERS)
			segment = span_first(segment, span_until(segment, ";"));
		if ((steps & DOTS) && span_is(segment, "..") && buffer_length(out) > 0)
			buffer_truncate(
				out, (size_t)(strrchr(buffer_text(out), '/') - buffer_text(out)));
		else if (!((steps & DOTS) && (span_is(segment, ".") || span_is(segment, ".."))) &&
			 !((steps & MERGE) && segment.length == 0))
			buffer_printf(out, "/%.*s", SPAN_ARGS(segment));
	}
}

static bool is_beneath(const struct buffer *path, const char *folder)
{
	struct span rest = span_after(buffer_span(path), 1);

	return span_is(span_first(rest, span_until(rest, "/")), folder);
}

static void test_no_server_reads_what_is_sent_as_a_path_that_the_rules_refuse(void **state)
{
	static const char *const starts[] = { "/", "/a/", "/%61/" };
	auto_policy struct policy *denying =
		policy_of("[egress a]\nhost = a.test\naccess = full\ndeny = * /admin/**");
	auto_policy struct policy *allowing =
		policy_of("[egress a]\nhost = a.test\nallow = GET /a/**");
	struct destination to = { .port = 443 };
	int unchanged = 0, changed = 0;

	assert_true(host_parse(span_of("a.test"), &to.host));
	for (int trial = 0; trial < 2 * TRIALS; trial++) {
		const struct policy *policy = trial % 2 ? denying : allowing;
		auto_arena struct arena arena = { 0 };
		auto_buffer struct buffer asked = { 0 };
		struct request request = { &to, "GET" };
		struct span sent;
		struct error err;

		buffer_add_text(&asked, starts[random_below(COUNT(starts))]);
		random_text(&asked, path_pieces, 6);
		if (policy_read_target(policy, &arena, buffer_span(&asked), &request, &sent, &err) <
			    0 ||
		    policy_decide(policy, &request).decision != DECISION_ALLOW)
			continue;
		++*(span_is(sent, buffer_text(&asked)) ? &unchanged : &changed);
		for (unsigned steps = 0; steps < SERVERS; steps++) {
			auto_buffer struct buffer served = { 0 };

			read_as(steps, sent, &served);
			expect(policy == denying ? !is_beneath(&served, "admin") :
						   is_beneath(&served, "a"),
			       "%.*s is read as %s", SPAN_ARGS(sent), buffer_text(&served));
		}
	}
	assert_true(unchanged > TRIALS / 4 && changed > TRIALS / 20);
}

static void test_index_finds_the_rule_that_a_scan_finds(void **state)
{
	static const char *const pieces[] = { "/a", "/admin", "/ADMIN", "/",   "/*",        "/**",
					      "*",  ";x",     "%2f",    "%25", "/\xc3\xa9", NULL };
	int found = 0;

	for (int trial = 0; trial < TRIALS / 20; trial++) {
		auto_arena struct arena arena = { 0 };
		struct rules scanned = { 0 };
		struct target target;
		struct error err;

		while (scanned.count < 8) {
			auto_buffer struct buffer text = { 0 };
			struct rule rule = { 0 };

			buffer_add_text(&text, "GET /");
			random_text(&text, pieces, 3);
			if (rule_parse(&arena, buffer_text(&text), &rule, &err) == 0)
				*list_append(&arena, &scanned) = rule;
		}

		struct rules indexed = scanned;
		rule_index_build(&arena, &indexed);
		for (unsigned i = 0; i < 100; i++) {
			enum reading reading = (enum reading)random_below(READING_COUNT);

			if (!random_target(&arena, &target))
				continue;

			const struct rule *rule =
				rules_find(&scanned, i % 2, UINT32_MAX, &target, reading);
			found += rule && indexed.index;
			expect(rule == rules_find(&indexed, i % 2, UINT32_MAX, &target, reading),
			       "%s", target.path);
		}
	}
	assert_true(found > TRIALS / 4);
}

static void test_target_size_limit(void **state)
{
	auto_free char *path = xformat("/%0*d", TARGET_BYTES_MAX, 0);
	auto_arena struct arena arena = { 0 };
	struct target target;
	struct error err;

	assert_int_equal(
		target_parse(&arena, span_first(span_of(path), TARGET_BYTES_MAX), &target, &err),
		0);
	assert_int_equal(target_parse(&arena, span_of(path), &target, &err), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_glob_agrees_with_a_regular_expression),
		cmocka_unit_test(test_glob_copes_with_a_hostile_text),
		cmocka_unit_test(test_normal_path_is_a_fixed_point_without_dots_or_doubled_slashes),
		cmocka_unit_test(test_deny_catches_whatever_a_lax_server_would_serve),
		cmocka_unit_test(test_no_server_reads_what_is_sent_as_a_path_that_the_rules_refuse),
		cmocka_unit_test(test_index_finds_the_rule_that_a_scan_finds),
		cmocka_unit_test(test_target_size_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

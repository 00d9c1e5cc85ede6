/* Seeded random inputs for the glob matcher, the path normaliser and the rules on top of both. */
#include "tests/unit/support.h"

#include <regex.h>
#include <string.h>

#include "policy/glob.h"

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
		cmocka_unit_test(test_target_size_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

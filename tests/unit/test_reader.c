#include "tests/unit/support.h"

#include <string.h>

#include "policy/document.h"
#include "policy/lines.h"

static const char clean[] =
	"[limits]\nexec_timeout = 90s\n\n[filesystem]\nread = /home/user/a b\n\n"
	"[egress api]\nhost = a.test\nhost = b.test\naccess = read-only\n";

static void expect_rendering(struct span text, const char *wanted)
{
	auto_strings struct strings problems = { 0 };
	auto_policy struct policy *policy = policy_try(text, &problems);
	auto_buffer struct buffer rendered = { 0 };

	expect(policy, "%s", problems.items[0]);
	document_render(&rendered, policy ? policy->document : NULL);
	assert_string_equal(buffer_text(&rendered), wanted);
}

static void test_files_as_people_save_them_read_as_the_clean_one(void **state)
{
	static const char *const saved[] = {
		"\xef\xbb\xbf[limits]\r\nexec_timeout = 90s\r\n[filesystem]\r\nread = ~/a b\r\n"
		"[egress api]\r\nhost = a.test b.test\r\naccess = read-only",
		"  [ LIMITS ] # why\n\tExec-Timeout:\t90s ; why\n; caf\xe9\n[Filesystem]\n"
		"    READ=\"../home/user/a b/\"\n[Egress  \"api\"]\nhost: 'a.test', \"b.test\",\n"
		"   access = 'read-only' # it's \"quoted\"\n",
		"[limits]\rexec_timeout = 90s\r[filesystem]\rread = /old\rread =\rread = ~//a b\r"
		"[process]\r[egress api]\rhost = \"a.test,b.test\"\raccess = read-only\r",
	};

	for (size_t i = 0; i < COUNT(saved); i++)
		expect_rendering(span_of(saved[i]), clean);
}

static void test_utf16_reads_the_same_in_either_order_with_or_without_a_mark(void **state)
{
	for (int variant = 0; variant < 4; variant++) {
		auto_buffer struct buffer file = { 0 };
		bool big_endian = variant & 1;

		if (variant & 2)
			buffer_add_text(&file, big_endian ? "\xfe\xff" : "\xff\xfe");
		for (const char *c = clean; *c; c++) {
			buffer_add_byte(&file, big_endian ? 0 : *c);
			buffer_add_byte(&file, big_endian ? *c : 0);
		}
		expect_rendering(buffer_span(&file), clean);
	}
}

static void test_comment_marks_quotes_and_spaces_in_values(void **state)
{
	static const char *const cases[][2] = {
		{ "set = A=x#y;z", "A=x#y;z" },
		{ "set = A=\"x # y\" # comment", "A=x # y" },
		{ "set = \"A=x ; y\"", "A=x ; y" },
		{ "set = A=o'brien # it's", "A=o'brien" },
		{ "set = CFLAGS=-O2 -g", "CFLAGS=-O2 -g" },
		{ "set = NO_PROXY=a,b", "NO_PROXY=a,b" },
		{ "set = B=1, A=2", "A=2" },
		{ "set = A='1 B=2'", "A=1 B=2" },
		{ "set: URL=http://a:1", "URL=http://a:1" },
		{ "set = A=", "A=" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *text = xformat("[environment]\n%s\n", cases[i][0]);
		auto_policy struct policy *policy = policy_of(text);

		assert_string_equal(policy->set.items[policy->set.count - 1].value, cases[i][1]);
	}
}

static void test_policy_is_written_so_that_it_reads_back(void **state)
{
	static const char *const texts[] = {
		"[secret K]\nfrom = command:sh -c 'echo \"$K\"'\nhost = a.test\n",
		"[secret K]\nfrom = env:K\nhost = a.test\nquery = \"a,b\",\nquery = c\n",
		"[environment]\nset = A=say \"it's\"\nset = B='\"b\"'\n",
		"[egress \"issue #1\"]\nhost = a.test\naccess = full\n",
	};

	for (size_t i = 0; i < COUNT(texts); i++)
		expect_rendering(span_of(texts[i]), texts[i]);
}

static void test_each_fault_is_one_line_with_place_value_and_fix(void **state)
{
#define SECTION "[egress a]\nhost = a.test\naccess = full\n"
	static const char *const cases[][2] = {
		{ "host = a", "p.ini:1: 'host' stands before any section" },
		{ "[egres a]\nhost = a",
		  "p.ini:1: unknown section [egres]; did you mean [egress]?" },
		{ "[nonsense]", "p.ini:1: unknown section [nonsense]" },
		{ "[policy", "p.ini:1: a heading stands alone" },
		{ "[egress]", "p.ini:1: [egress] needs a name" },
		{ "[egress a]", "p.ini:1: [egress a] names no host" },
		{ "[egress a]\nhost = a.test", "p.ini:1: [egress a] allows nothing; add 'access" },
		{ "[policy]\nversion = 2", "p.ini:2: '2' is not a value of 'version'" },
		{ "[policy]\nread = /x",
		  "p.ini:2: unknown key 'read' in [policy]; it belongs in [filesystem]" },
		{ "[process]\nptrace = no\n[process]\nptrace = yes",
		  "p.ini:4: 'ptrace = yes' repeats the key at p.ini:2" },
		{ "[process]\nptrace =", "p.ini:2: 'ptrace' has no value" },
		{ "[limits]\nexec_timeout = -1", "p.ini:2: '-1' is not a duration" },
		{ "[limits]\nmemory = 512", "p.ini:2: '512' is less than 1M" },
		{ "[limits]\ndisk = 4 gigs", "p.ini:2: '4 gigs' is not a size" },
		{ "[limits]\ndisk = 99999999T", "p.ini:2: '99999999T' is not a size" },
		{ "[limits]\ncpu = -1", "p.ini:2: '-1' is not a count of processors" },
		{ "[limits]\ncpu = 0.009", "p.ini:2: '0.009' is less than 0.01" },
		{ "[limits]\nprocesses = 4194304", "p.ini:2: '4194304' is not a count below" },
		{ "[limits]\non_timeout = pasue",
		  "p.ini:2: 'pasue' is not a value of 'on_timeout'" },
		{ "[filesystem]\nmount = a:b:c", "p.ini:2: 'a:b:c' is not DIR[:DEST][:ro]" },
		{ "[filesystem]\nmount = a:/etc",
		  "p.ini:2: 'a:/etc' would cover the sandbox's own" },
		{ "[filesystem]\nread = /a\n  /b", "p.ini:3: '/b' is not 'key = value'" },
		{ "[filesystem]\nread = \"/a", "p.ini:2: the quote in \"/a is not closed" },
		{ "[filesystem]\nread = $HOME/a", "p.ini:2: '$HOME/a' is not expanded" },
		{ "[filesystem]\nread =\xc2\xa0/a",
		  "p.ini:2: the line holds the invisible character U+00A0" },
		{ SECTION "[egress a]", "p.ini:4: [egress a] is already at p.ini:1" },
		{ SECTION "host = https://b.test/x",
		  "p.ini:4: 'https://b.test/x' is not a host; write 'host = b.test'" },
		{ SECTION "host = b.test:8443",
		  "p.ini:4: 'b.test:8443' is not a host; write 'host = b.test' and 'port = 8443'" },
		{ SECTION "host = a*.test", "p.ini:4: 'a*.test' is not a host; a wildcard is" },
		{ SECTION "host = 0x7f.1", "p.ini:4: '0x7f.1' is not a host" },
		{ SECTION "port = 0", "p.ini:4: '0' is not a port" },
		{ SECTION "private = 10.1.0.0/8", "p.ini:4: '10.1.0.0/8' is not the start of its "
						  "range; did you mean '10.0.0.0/8'?" },
		{ SECTION "private = 0.0.0.0/0", "p.ini:4: '0.0.0.0/0' is too wide" },
		{ SECTION "deny = /x", "p.ini:4: '/x' is not a rule" },
		{ SECTION "deny = PSOT /x",
		  "p.ini:4: 'PSOT' is not a method; did you mean 'POST'?" },
		{ SECTION "deny = GET /x, POST /y",
		  "p.ini:4: 'GET /x, POST /y' looks like two rules" },
		{ SECTION "binary = curl", "p.ini:4: 'curl' is not a path" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_strings struct strings problems = { 0 };

		assert_null(policy_try(span_of(cases[i][0]), &problems));
		expect(problems.count == 1 && span_starts(span_of(problems.items[0]), cases[i][1]),
		       "wanted %s\n   got %s (of %zu)", cases[i][1], problems.items[0],
		       problems.count);
	}
}

static void test_long_lines_and_names_are_kept_whole_or_refused(void **state)
{
	auto_free char *fits = xformat("[environment]\nset = A=%0*d\n", POLICY_LINE_MAX - 8, 7);
	auto_free char *over = xformat("[environment]\nset = A=%0*d\n", POLICY_LINE_MAX - 7, 7);
	auto_free char *named = xformat("[egress %0200d]\nhost = a\naccess = full\n"
					"[egress %0200d]\nhost = b\naccess = full\n",
					1, 2);
	auto_policy struct policy *policy = policy_of(fits), *sections = policy_of(named);
	auto_strings struct strings problems = { 0 };

	assert_int_equal(strlen(policy->set.items[0].value), POLICY_LINE_MAX - 6);
	assert_int_equal(sections->egress.count, 2);
	assert_null(policy_try(span_of(over), &problems));
	assert_non_null(strstr(problems.items[0], "p.ini:2: the line is 8193 bytes"));
}

static void test_section_replaces_an_inherited_one_and_lists_add_up(void **state)
{
	auto_policy struct policy *lower =
		policy_of("[environment]\npass = A\n[process]\nptrace = yes\n"
			  "[egress a]\nhost = old.test\naccess = full\n");
	auto_policy struct policy *upper =
		policy_of("[environment]\npass = B\n[process]\nptrace = no\n"
			  "[egress a]\nhost = new.test\nallow = GET /\n");
	auto_buffer struct buffer rendered = { 0 };

	document_merge(lower->document, upper->document);
	document_render(&rendered, lower->document);
	assert_string_equal(buffer_text(&rendered),
			    "[environment]\npass = A\npass = B\n\n[process]\nptrace = no\n\n"
			    "[egress a]\nhost = new.test\nallow = GET /\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_files_as_people_save_them_read_as_the_clean_one),
		cmocka_unit_test(test_utf16_reads_the_same_in_either_order_with_or_without_a_mark),
		cmocka_unit_test(test_comment_marks_quotes_and_spaces_in_values),
		cmocka_unit_test(test_policy_is_written_so_that_it_reads_back),
		cmocka_unit_test(test_each_fault_is_one_line_with_place_value_and_fix),
		cmocka_unit_test(test_long_lines_and_names_are_kept_whole_or_refused),
		cmocka_unit_test(test_section_replaces_an_inherited_one_and_lists_add_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

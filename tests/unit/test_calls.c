#include "tests/unit/support.h"

#include "policy/calls.h"

typedef void reader(struct arena *, const struct payload *, struct calls *);

/* `wanted` lists the calls as KIND:SUBJECT, or is NULL if the payload should not be understood. */
static void expect_calls(reader *read, const char *type, const char *body, const char *query,
			 const char *wanted)
{
	auto_buffer struct buffer listed = { 0 };
	auto_arena struct arena arena = { 0 };
	struct calls calls = { 0 };

	read(&arena, &(struct payload){ span_of(type), span_of(body), query }, &calls);
	for (size_t i = 0; i < calls.count; i++)
		buffer_printf(&listed, "%s%s:%s", i ? " " : "", calls.items[i].kind,
			      calls.items[i].subject);
	expect(wanted ? calls.understood && span_is(buffer_span(&listed), wanted) :
			!calls.understood && calls.problem,
	       "%.200s gave '%.200s' (%s)", body, buffer_text(&listed),
	       calls.problem ? calls.problem : "understood");
}

static void test_root_fields_are_found_however_they_are_written(void **state)
{
	static const char *const cases[][2] = {
		{ "{ a { b } c }", "query:a query:c" },
		{ "mutation M($v: [In!] = [{x: \")\"}]) @d(a: 1) { safe: drop(s: \"}\\\"\", n: "
		  "-1.5e+3) @e { id } }",
		  "mutation:drop" },
		{ "# mutation { x }\r\nquery { a(s: \"\"\" \\\"\"\" } \"\"\") }", "query:a" },
		{ "mutation { ... on M { ... @i { a } } ...F } fragment F on M { b ...G } fragment "
		  "G on M { c ...F }",
		  "mutation:a mutation:b mutation:c" },
		{ "query Q { a } mutation M { b }", "query:a mutation:b" },
		{ "{ a } # \rmutation { b }", NULL },
		{ "{ ...Missing }", NULL },
		{ "{ a(s: \"open) }", NULL },
		{ "{ a", NULL },
		{ "type T { a: Int }", NULL },
		{ "", NULL },
	};

	for (size_t i = 0; i < COUNT(cases); i++)
		expect_calls(calls_from_graphql, "application/graphql", cases[i][0], NULL,
			     cases[i][1]);
}

static void test_every_document_that_a_server_could_pick_is_judged(void **state)
{
	const char *json = "application/json; charset=UTF-8";

	expect_calls(calls_from_graphql, "", "", "query=mutation%7Ba%7D", "mutation:a");
	expect_calls(calls_from_graphql, json, "{\"query\":\"{a}\"}", "%71uery=mutation{b}",
		     "mutation:b query:a");
	expect_calls(calls_from_graphql, json, "[{\"query\":\"{a}\"},{\"query\":\"mutation{b}\"}]",
		     NULL, "query:a mutation:b");
	expect_calls(calls_from_graphql, json, "{\"query\":\"{a}\",\"query\":\"mutation{b}\"}",
		     NULL, NULL);
	expect_calls(calls_from_graphql, json, "{\"query\":\"{a}\",\"Query\":\"mutation{b}\"}",
		     NULL, NULL);
	expect_calls(calls_from_graphql, json, "{\"extensions\":{\"persistedQuery\":{}}}", NULL,
		     NULL);
	expect_calls(calls_from_graphql, json, "{\"query\":\"{a}\",\"documentId\":\"1\"}", NULL,
		     NULL);
	expect_calls(calls_from_graphql, json, "{\"query\":\"{a}\"}", "doc_id=1", NULL);
	expect_calls(calls_from_graphql, "application/x-www-form-urlencoded", "{\"query\":\"{a}\"}",
		     NULL, NULL);
	expect_calls(calls_from_graphql, "application/json; charset=utf-7", "{\"query\":\"{a}\"}",
		     NULL, NULL);
}

static void test_rpc_methods_and_tools(void **state)
{
	static const char *const cases[][2] = {
		{ "{\"method\":\"tools\\/c\\u0061ll\",\"params\":{\"name\":\"read\"}}",
		  "tools/call:read" },
		{ "[{\"method\":\"a\",\"params\":[1]},{\"id\":1,\"result\":{}}]", "a:" },
		{ "{\"method\":\"resources/read\",\"params\":{\"uri\":\"file:///"
		  "a\",\"name\":\"b\"}}",
		  "resources/read:file:///a" },
		{ "", "" },
		{ "{\"method\":\"tools/call\",\"params\":[\"drop\"]}", NULL },
		{ "{\"method\":\"tools/call\",\"params\":{\"name\":\"read\",\"NAME\":\"drop\"}}",
		  NULL },
		{ "{\"method\":\"a\",\"param\xc5\xbf\":{}}", NULL },
		{ "{\"method\":\"a\\u0000b\"}", NULL },
		{ "{\"method\":\"a\"}{\"method\":\"b\"}", NULL },
	};

	for (size_t i = 0; i < COUNT(cases); i++)
		expect_calls(calls_from_rpc, "application/json", cases[i][0], NULL, cases[i][1]);
}

static void test_limit_on_calls(void **state)
{
	for (int count = CALLS_MAX; count <= CALLS_MAX + 1; count++) {
		auto_buffer struct buffer document = { 0 }, wanted = { 0 };

		for (int i = 0; i < count; i++) {
			buffer_add_text(&document, i ? " a" : "{a");
			buffer_add_text(&wanted, i ? " query:a" : "query:a");
		}
		buffer_add_text(&document, "}");
		expect_calls(calls_from_graphql, "application/graphql", buffer_text(&document),
			     NULL, count == CALLS_MAX ? buffer_text(&wanted) : NULL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_root_fields_are_found_however_they_are_written),
		cmocka_unit_test(test_every_document_that_a_server_could_pick_is_judged),
		cmocka_unit_test(test_rpc_methods_and_tools),
		cmocka_unit_test(test_limit_on_calls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/*
 * Policy documents that do not come straight from a file: stored, changed by a command, or
 * learned.
 */
#include "tests/unit/support.h"

#include <string.h>

#include "policy/edit.h"
#include "policy/learn.h"
#include "policy/openshell/update.h"

static void test_stored_section_without_its_name_is_refused(void **state)
{
	static const char *const headings[] = { "egress a", "egress" };

	for (size_t i = 0; i < COUNT(headings); i++) {
		json_auto_t *document = document_new();
		json_t *section = document_section(document, headings[i], "p.ini:1");
		auto_policy struct policy *policy = NULL;
		struct error err;

		section_add(section, "host", span_of("a.test"), "p.ini:2");
		section_add(section, "access", span_of("full"), "p.ini:3");
		assert_int_equal(policy_from_stored(document, &policy, &err), i == 0 ? 0 : -1);
	}
}

/* The heading of the new section has only the start of this one's, which ends within a letter. */
static struct policy *with_long_heading(void)
{
	auto_free char *text =
		xformat("[egress %0112d\xc3\xa9]\nhost = a.test b.test\naccess = full", 0);

	return policy_of(text);
}

static void test_section_with_a_long_name_can_be_split(void **state)
{
	auto_policy struct policy *denying = with_long_heading(), *revoking = with_long_heading();
	struct strings none = { 0 }, rule = { (char *[]){ "a.test:443:*:/x", NULL }, 1 };
	struct error err;

	assert_int_equal(update_apply(denying->document,
				      &(struct update){ &none, &none, &none, &rule, &none }, &err),
			 0);
	assert_int_equal(json_object_size(json_object_get(denying->document, "sections")), 2);
	assert_int_equal(edit_revoke(revoking->document, "a.test:80", &err), 0);
	assert_int_equal(json_object_size(json_object_get(revoking->document, "sections")), 2);
}

static void learn_request(json_t *seen, const char *path, const char *protocol)
{
	json_auto_t *record =
		json_pack("{s:s, s:s, s:i, s:s, s:s, s:s}", "kind", "http", "host", "a.test",
			  "port", 443, "method", "GET", "path", path, "protocol", protocol);

	learn_record(seen, record);
}

static void test_record_shapes_no_rule_but_that_for_its_own_plain_path(void **state)
{
	static const char *const odd[] = {
		"/x\n[network]\ndefault = open", "/..%2Fx", "/x/..", "/x?k=v", "x", "/%2a"
	};

	auto_policy struct policy *policy = policy_empty();

	for (size_t i = 0; i < COUNT(odd); i++) {
		json_auto_t *seen = json_object();
		auto_buffer struct buffer rules = { 0 };

		learn_request(seen, "/a;b", "websocket");
		learn_request(seen, odd[i], "host");
		learn_render(&rules, seen, policy);
		assert_string_equal(
			buffer_text(&rules),
			"# DENIED when it was tried. Keep this only if you mean to grant it.\n"
			"[egress denied a.test:443]\nhost = a.test\nport = 443\nallow = GET /a;b\n"
			"# left out: 1 of GET, whose path no rule can spell exactly\nwebsocket = "
			"yes\n");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_stored_section_without_its_name_is_refused),
		cmocka_unit_test(test_section_with_a_long_name_can_be_split),
		cmocka_unit_test(test_record_shapes_no_rule_but_that_for_its_own_plain_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

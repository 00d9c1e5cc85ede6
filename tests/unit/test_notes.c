/* The journal's lines for the network, which are written without an object. */
#include "tests/unit/support.h"

#include <string.h>

#include "runtime/lib/wire/note.h"

static void test_line_is_what_jansson_writes_whatever_the_fields_hold(void **state)
{
	static const char *const pieces[] = { "a",    "/",        "\"",   "\\",   "\n", "\033",
					      "\177", "\xc3\xa9", "\xc3", "\xff", "},", NULL };

	for (int round = 0; round < 2000; round++) {
		auto_buffer struct buffer text = { 0 }, line = { 0 }, again = { 0 };

		random_text(&text, pieces, 4);

		struct note note = { NOTE_HTTP, random_below(NOTE_AUDITED + 1), 443 };
		note.fields[NOTE_PATH] = buffer_text(&text);
		note_write(&line, &note);

		json_auto_t *record = json_loads(buffer_text(&line), JSON_REJECT_DUPLICATES, NULL);
		json_auto_t *path = json_from_span(buffer_span(&text));
		assert_non_null(record);
		assert_string_equal(json_text(record, "path"), json_string_value(path));
		assert_int_equal(json_number(record, "port"), 443);
		json_write(&again, record, JSON_COMPACT);
		assert_string_equal(buffer_text(&line), buffer_text(&again));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_line_is_what_jansson_writes_whatever_the_fields_hold),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

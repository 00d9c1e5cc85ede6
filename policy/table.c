#include "policy/table.h"

#include "policy/builtin.h"
#include "policy/lines.h"

struct reading {
	json_t *table, *section;
};

static void on_heading(void *context, unsigned line, struct span text)
{
	struct reading *reading = context;
	auto_free char *name = span_dup(text);

	reading->section = json_member_object(reading->table, name);
}

static void on_pair(void *context, unsigned line, const char *key, struct span value)
{
	json_t *words = json_member_array(((struct reading *)context)->section, key);

	for (struct span word; span_next(&value, " ", &word);)
		json_array_append_new(words, json_from_span(word));
}

/* The file is built in, so any test that uses it finds this out. */
static void on_fault(void *context, unsigned line, const struct error *err)
{
	abort();
}

json_t *table_read(const char *name)
{
	static const struct line_handlers handlers = { on_heading, on_pair, on_fault };
	auto_free char *path = xformat("tables/%s", name);
	struct reading reading = { must(json_object()) };

	for (const struct builtin_file *file = builtin_files; file->name; file++)
		if (strcmp(file->name, path) == 0)
			lines_read(span_of(file->text), &handlers, &reading);
	return reading.table;
}

const char *table_word(const json_t *section, const char *key, size_t index)
{
	return json_string_value(json_array_get(json_object_get(section, key), index));
}

bool table_has_word(const json_t *section, const char *key, const char *word)
{
	const char *listed;

	table_foreach_word(section, key, listed)
		if (strcmp(listed, word) == 0)
			return true;
	return false;
}

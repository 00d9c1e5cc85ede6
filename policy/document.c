#include "policy/document.h"

#include <string.h>

json_t *document_new(void)
{
	return must(json_pack("{s:i, s:{}}", "version", DOCUMENT_VERSION, "sections"));
}

json_t *document_section(json_t *document, const char *heading, const char *origin)
{
	json_t *section = json_member_object(json_member_object(document, "sections"), heading);

	if (!json_object_get(section, "origin"))
		json_put_text(section, "origin", origin);
	json_member_object(section, "keys");
	return section;
}

json_t *document_sections(const json_t *document)
{
	return json_object_get(document, "sections");
}

json_t *document_find(const json_t *document, const char *heading)
{
	return json_object_get(document_sections(document), heading);
}

void section_clear(json_t *section, const char *key)
{
	json_object_del(json_object_get(section, "keys"), key);
}

json_t *section_entries(const json_t *section, const char *key)
{
	return json_object_get(json_object_get(section, "keys"), key);
}

static void append(json_t *section, const char *key, json_t *entry)
{
	json_t *entries = json_member_array(json_member_object(section, "keys"), key);

	must(json_array_append(entries, entry) == 0 ? entry : NULL);
}

void section_add(json_t *section, const char *key, struct span value, const char *origin)
{
	json_auto_t *entry = must(json_pack("{s:o, s:o}", "value", json_from_span(value), "origin",
					    json_from_span(span_of(origin))));

	append(section, key, entry);
}

static int merge_entry(void *section, const struct key *key, json_t *entry, struct error *err)
{
	bool clears = *json_text(entry, "value") == '\0' && strcmp(key->name, "line") != 0;

	if (clears || key->shape == SHAPE_ONE)
		section_clear(section, key->name);
	if (!clears && strcmp(key->name, "extends") != 0)
		append(section, key->name, entry);
	return 0;
}

void document_merge(json_t *document, json_t *upper)
{
	auto_strings struct strings none = { 0 };
	const char *heading;
	json_t *section;

	json_object_foreach(document_sections(upper), heading, section) {
		if (strchr(heading, ' '))
			json_object_del(document_sections(document), heading);

		json_t *merged = document_section(document, heading, json_text(section, "origin"));
		section_visit(heading, section, merge_entry, merged, &none);
		if (json_object_get(section, "faulty"))
			json_object_set_new(merged, "faulty", json_true());
	}
}

static int keep_option(void *document, const struct key *key, json_t *entry, struct error *err)
{
	const char *origin = json_text(entry, "origin");
	const json_t *present;
	size_t index;

	if (!span_starts(span_of(origin), "--"))
		return 0;

	json_t *section = document_section(document, key->section, origin);
	json_array_foreach(section_entries(section, key->name), index, present)
		if (key->shape == SHAPE_ONE ||
		    strcmp(json_text(present, "value"), json_text(entry, "value")) == 0)
			return 0;
	append(section, key->name, entry);
	return 0;
}

void document_keep_options(json_t *document, json_t *older)
{
	auto_strings struct strings none = { 0 };
	const char *heading;
	json_t *section;

	json_object_foreach(document_sections(older), heading, section)
		section_visit(heading, section, keep_option, document, &none);
}

void problem_add(struct strings *problems, const char *origin, const struct error *err)
{
	strings_adopt(problems, xformat("%s: %s", origin, err->text));
}

static int compare_problems(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

void problems_sort(struct strings *problems)
{
	if (problems->count > 1)
		qsort(problems->items, problems->count, sizeof(char *), compare_problems);
}

void section_visit(const char *heading, json_t *section, entry_visitor *visit, void *context,
		   struct strings *problems)
{
	json_t *entries, *entry;
	const char *name;
	struct error err;
	size_t index;

	json_object_foreach(json_object_get(section, "keys"), name, entries) {
		const struct key *key = schema_find_key(heading, name, &err);

		json_array_foreach(entries, index, entry)
			if (!key || visit(context, key, entry, &err) < 0)
				problem_add(problems, json_text(entry, "origin"), &err);
	}
}

/* No quotes can enclose both kinds of quote, so such a text was written without any. */
static void render_text(struct buffer *out, struct span text, const char *special)
{
	bool is_plain =
		span_until(text, special) == text.length && span_same(span_trim(text), text);

	if (is_plain || (span_has(text, '"') && span_has(text, '\'')))
		buffer_add_span(out, text);
	else
		buffer_printf(out, span_has(text, '"') ? "'%.*s'" : "\"%.*s\"", SPAN_ARGS(text));
}

static int render_entry(void *out, const struct key *key, json_t *entry, struct error *err)
{
	struct span value = span_of(json_text(entry, "value")), name;
	bool assigns = key->shape == SHAPE_ASSIGNMENTS;

	/* Quotes round a whole list are dropped before it is split, so this one ends in a comma. */
	bool would_split = key->shape == SHAPE_WORDS && span_until(value, " \t,") < value.length;

	buffer_printf(out, "%s = ", key->name);
	if (assigns && span_split(value, '=', &name, &value))
		buffer_printf(out, "%.*s=", SPAN_ARGS(name));
	render_text(out, value, assigns ? "#;\"' \t" : would_split ? " \t," : "#;\"'");
	buffer_add_text(out, would_split ? ",\n" : "\n");
	return 0;
}

static void render_heading(struct buffer *out, const char *heading)
{
	struct span kind, name;
	bool is_named = span_split(span_of(heading), ' ', &kind, &name);

	buffer_printf(out, "[%.*s%s", SPAN_ARGS(kind), is_named ? " " : "");
	render_text(out, name, "#;\"'");
	buffer_add_text(out, "]\n");
}

void document_render(struct buffer *out, json_t *document)
{
	auto_strings struct strings none = { 0 };
	const char *heading, *gap = "";
	json_t *section;

	json_object_foreach(document_sections(document), heading, section) {
		if (json_object_size(json_object_get(section, "keys")) == 0)
			continue;
		buffer_add_text(out, gap);
		render_heading(out, heading);
		section_visit(heading, section, render_entry, out, &none);
		gap = "\n";
	}
}

#include "policy/openshell/importer.h"

#include <string.h>

#include "policy/edit.h"
#include "runtime/lib/base/text.h"

enum { REMARKS_MAX = 1000 };

void importer_note(struct importer *importer, unsigned line, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	auto_free char *text = xvformat(format, arguments);
	va_end(arguments);

	json_auto_t *clean = json_from_span(span_of(text)); /* it may be cut within a character */
	json_t *lines = json_member_array(importer->notes, json_string_value(clean));
	if (json_integer_value(json_array_get(lines, json_array_size(lines) - 1)) != line)
		json_array_append_new(lines, json_integer(line));
}

void importer_refuse(struct importer *importer, unsigned line, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	auto_free char *text = xvformat(format, arguments);
	va_end(arguments);

	auto_free char *problem = xformat("%s:%u: %s", importer->name, line, text);
	if (importer->problems->count < REMARKS_MAX &&
	    !strings_contain(importer->problems, problem))
		strings_add(importer->problems, problem);
}

bool importer_expect(struct importer *importer, const struct node *node, unsigned kinds)
{
	static const char *const names[] = { "empty", "a single value", "a list", "a map" };

	if ((kinds & 1U << node->kind) || (node->kind == NODE_NULL && node->key))
		return true;
	importer_refuse(importer, node->line, "'%.100s' is %s; make it %s",
			node->key ? node->key : node->text, names[node->kind],
			names[__builtin_ctz(kinds)]);
	return false;
}

static bool expect_field(struct importer *importer, const struct node *item,
			 const struct field *fields)
{
	struct suggestion near = { .typed = item->key };

	for (const struct field *field = fields; field->name; field++) {
		if (strcmp(field->name, item->key) != 0)
			continue;
		if (field->note && item->kind != NODE_NULL)
			importer_note(importer, item->line, "'%s' does not carry over: %s",
				      item->key, field->note);
		return importer_expect(importer, item, field->kinds);
	}
	for (const struct field *field = fields; field->name; field++)
		suggestion_offer(&near, field->name);
	if (near.best)
		importer_refuse(importer, item->line, "unknown key '%.100s'; did you mean '%s'?",
				item->key, near.best);
	else
		importer_refuse(importer, item->line,
				"unknown key '%.100s', which may be there to refuse something; "
				"remove it to go without",
				item->key);
	return false;
}

bool importer_expect_fields(struct importer *importer, const struct node *map,
			    const struct field *fields)
{
	bool is_sound = true;

	if (!importer_expect(importer, map, AS_MAP))
		return false;
	for (const struct node *item = NULL; tree_next(map, &item);)
		is_sound &= expect_field(importer, item, fields);
	return is_sound;
}

int importer_add(struct importer *importer, json_t *section, const char *key, const char *value,
		 unsigned line, struct error *err)
{
	auto_free char *origin = xformat("%s:%u", importer->name, line);

	if (importer->values++ == IMPORT_VALUES_MAX)
		importer_refuse(importer, line,
				"the policy comes to over %d lines of INI; split it",
				IMPORT_VALUES_MAX);
	if (importer->values > IMPORT_VALUES_MAX)
		return 0;
	if (edit_check_value(key, value, err) < 0)
		return -1;
	section_add(section, key, span_of(value), origin);
	return 0;
}

void importer_need(struct importer *importer, json_t *section, const char *key, const char *value,
		   unsigned line)
{
	struct error err;

	if (importer_add(importer, section, key, value, line, &err) < 0)
		importer_refuse(importer, line, "%s", err.text);
}

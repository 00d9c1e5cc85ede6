#include "policy/reader.h"

#include <string.h>

#include "policy/decode.h"
#include "policy/lines.h"
#include "policy/values.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"

enum { SECTION_NAME_MAX = 255 };

struct reader {
	const struct policy_source *source;
	json_t *document;
	json_t *section; /* NULL before the first heading, and under one that was refused */
	char *heading;   /* NULL before the first heading */
	struct strings *problems;
};

static char *origin_of(const struct reader *reader, unsigned line)
{
	return xformat("%s:%u", reader->source->name, line);
}

static void on_fault(void *context, unsigned line, const struct error *err)
{
	struct reader *reader = context;
	auto_free char *origin = origin_of(reader, line);

	problem_add(reader->problems, origin, err);
	if (reader->section)
		json_object_set_new(reader->section, "faulty", json_true());
}

static int open_section(struct reader *reader, struct span text, const char *origin,
			struct error *err)
{
	auto_free char *word = span_dup(span_first(text, span_until(text, " \t")));
	struct span name = lines_unquote(span_trim(span_after(text, strlen(word))));

	text_lower(word);
	free(reader->heading);
	reader->heading = name.length ? xformat("%s %.*s", word, SPAN_ARGS(name)) : xstrdup(word);
	reader->section = NULL;
	if (text.length == 0)
		return fail(err, ERR_INVALID,
			    "a heading stands alone on its line, like [filesystem] or "
			    "[egress NAME]");

	const struct section_kind *kind = schema_find_section(word, err);
	if (!kind)
		return -1;
	if (kind->named && (name.length == 0 || name.length > SECTION_NAME_MAX))
		return fail(err, ERR_INVALID, "[%s] needs a name of 1 to %d bytes; write [%s NAME]",
			    word, SECTION_NAME_MAX, word);
	if (!kind->named && name.length > 0)
		return fail(err, ERR_INVALID, "[%s] takes no name; write [%s]", reader->heading,
			    word);

	json_t *section = document_section(reader->document, reader->heading, origin);
	if (kind->named && strcmp(json_text(section, "origin"), origin) != 0)
		return fail(err, ERR_INVALID, "[%s] is already at %s; give this one another name",
			    reader->heading, json_text(section, "origin"));
	reader->section = section;
	return 0;
}

static void on_heading(void *context, unsigned line, struct span text)
{
	auto_free char *origin = origin_of(context, line);
	struct error err;

	if (open_section(context, text, origin, &err) < 0)
		on_fault(context, line, &err);
}

int reader_expand_path(const struct policy_source *source, const char *path, char **ret_path,
		       struct error *err)
{
	bool at_home = path[0] == '~' && (path[1] == '/' || path[1] == '\0');

	if (path[0] == '$' || (path[0] == '~' && !at_home))
		return fail(err, ERR_INVALID,
			    "'%s' is not expanded; write the whole path, or start it with ~/",
			    path);
	if (at_home && !source->home)
		return fail(err, ERR_INVALID, "'%s' needs a home folder; set HOME", path);
	*ret_path = at_home ? path_clean(source->home, path + 1 + strspn(path + 1, "/")) :
			      path_clean(source->folder, path);
	return 0;
}

static int add_item(struct reader *reader, const struct key *key, struct span item,
		    const char *origin, struct error *err)
{
	auto_free char *text = span_dup(item), *path = NULL;

	if (key->lookup == LOOKUP_PROGRAM && !strchr(text, '/'))
		return fail(err, ERR_INVALID, "'%s' is not a path; write it like /usr/bin/%s", text,
			    text);
	if (key->lookup == LOOKUP_SOURCE && span_starts(item, "file:")) {
		auto_free char *file = NULL;

		if (reader_expand_path(reader->source, text + strlen("file:"), &file, err) < 0)
			return -1;
		path = xformat("file:%s", file);
	} else if (key->lookup == LOOKUP_MOUNT) {
		auto_free char *written = span_dup(span_first(item, span_until(item, ":"))),
			       *folder = NULL;

		if (reader_expand_path(reader->source, written, &folder, err) < 0)
			return -1;
		if (strchr(folder, ':'))
			return fail(err, ERR_INVALID,
				    "'%s' has a colon in it; mount it through a link that has none",
				    folder);
		path = xformat("%s%s", folder, text + strlen(written));
	} else if (key->lookup != LOOKUP_NONE && key->lookup != LOOKUP_SOURCE &&
		   (key->lookup != LOOKUP_TOOL || strchr(text, '/')) &&
		   (key->lookup != LOOKUP_AUDIT ||
		    !(span_is(item, "syslog") || span_starts(item, AUDIT_SYSLOG))) &&
		   reader_expand_path(reader->source, text, &path, err) < 0) {
		return -1;
	}
	if (schema_check(key, text, err) < 0)
		return -1;
	section_add(reader->section, key->name, span_of(path ? path : text), origin);
	return 0;
}

static void add_assignment(struct strings *items, struct span text)
{
	struct span name, value;

	if (span_split(text, '=', &name, &value))
		strings_adopt(items, xformat("%.*s=%.*s", SPAN_ARGS(span_trim(name)),
					     SPAN_ARGS(lines_unquote(span_trim(value)))));
	else
		strings_adopt(items, span_dup(text));
}

/* Several to a line if every word is an assignment; otherwise one, whose value has spaces. */
static void split_assignments(struct strings *items, struct span value)
{
	for (struct span rest = value, word; lines_next_word(&rest, " \t", &word);) {
		if (rest.length > 0 && span_ends(word, ","))
			word.length--;
		word = lines_unquote(word);
		if (!is_assignment(word)) {
			strings_free(items);
			add_assignment(items, value);
			return;
		}
		add_assignment(items, word);
	}
}

static void split_items(struct strings *items, enum shape shape, struct span value)
{
	if (shape == SHAPE_ASSIGNMENTS) {
		split_assignments(items, value);
	} else if (shape == SHAPE_WORDS) {
		for (struct span word; lines_next_word(&value, " \t,", &word);)
			strings_adopt(items, span_dup(lines_unquote(word)));
	} else if (value.length > 0) {
		strings_adopt(items, span_dup(value));
	}
}

static int check_pair(const struct reader *reader, const struct key *key, struct span value,
		      struct error *err)
{
	const json_t *earlier = json_array_get(section_entries(reader->section, key->name), 0);
	struct span quote = span_first(value, span_while(span_first(value, 1), "\"'"));

	if (quote.length > 0 && !span_has(span_after(value, 1), quote.data[0]))
		return fail(err, ERR_INVALID,
			    "the quote in %.*s is not closed; close it on the same line",
			    SPAN_ARGS(value));
	if (key->shape == SHAPE_ONE && lines_unquote(value).length == 0)
		return fail(err, ERR_INVALID,
			    "'%s' has no value; give it one (%s), or remove the line", key->name,
			    key->help);
	if (key->shape == SHAPE_ONE && earlier)
		return fail(err, ERR_INVALID, "'%s = %.*s' repeats the key at %s; keep one of them",
			    key->name, SPAN_ARGS(value), json_text(earlier, "origin"));
	return 0;
}

static void on_pair(void *context, unsigned line, const char *spelled, struct span value)
{
	struct reader *reader = context;
	auto_free char *name = xstrdup(spelled), *origin = origin_of(reader, line);
	auto_strings struct strings items = { 0 };
	struct error err;

	text_lower(name);
	for (char *dash; (dash = strchr(name, '-'));)
		*dash = '_';
	if (!reader->heading) {
		error_set(&err, ERR_INVALID,
			  "'%s' stands before any section; put a heading such as [policy] "
			  "above it",
			  spelled);
		on_fault(reader, line, &err);
	}
	if (!reader->section)
		return;

	const struct key *key = schema_find_key(reader->heading, name, &err);
	if (!key || check_pair(reader, key, value, &err) < 0) {
		on_fault(reader, line, &err);
		return;
	}
	split_items(&items, key->shape, lines_unquote(value));
	if (items.count == 0)
		section_add(reader->section, key->name, span_of(""), origin);
	for (size_t i = 0; i < items.count; i++)
		if (add_item(reader, key, span_of(items.items[i]), origin, &err) < 0)
			on_fault(reader, line, &err);
}

json_t *reader_read(const struct policy_source *source, struct strings *problems)
{
	static const struct line_handlers handlers = { on_heading, on_pair, on_fault };
	struct reader reader = { source, document_new(), .problems = problems };
	auto_buffer struct buffer text = { 0 };
	struct error err;

	if (decode_text(&text, source->bytes, &err) < 0)
		on_fault(&reader, 1, &err);
	else
		lines_read(buffer_span(&text), &handlers, &reader);
	free(reader.heading);
	return reader.document;
}

json_t *reader_read_settings(const struct policy_source *source, const struct setting *settings,
			     size_t count, struct strings *problems)
{
	struct reader reader = { source, document_new(), .problems = problems };
	struct error err;

	for (const struct setting *setting = settings; setting < settings + count; setting++) {
		const struct key *key = schema_find_key(setting->section, setting->key, &err);

		reader.section =
			document_section(reader.document, setting->section, setting->option);
		if (!key ||
		    add_item(&reader, key, span_of(setting->value), setting->option, &err) < 0)
			problem_add(problems, setting->option, &err);
	}
	return reader.document;
}

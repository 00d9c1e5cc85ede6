#include "runtime/confined/verdict/usage.h"

#include "runtime/confined/verdict/argv.h"
#include "runtime/confined/verdict/words.h"

/* The first word in `name` that the key lists, or an empty one. */
static struct span listed_word(const json_t *section, const char *key, struct span name)
{
	for (struct span word; words_next(&name, LETTERS, &word);)
		if (words_have(section, key, word))
			return word;
	return span_of("");
}

char *usage_make_up(struct span name)
{
	const json_t *general = words_section("arguments");
	struct span extension = listed_word(general, "extensions", name);
	const char *value = table_word(general, "otherwise", 0), *heading;
	json_t *kind;

	json_object_foreach(words_table(), heading, kind)
		if (listed_word(kind, "words", name).length > 0) {
			value = table_word(kind, "value", 0);
			break;
		}
	if (!span_ends(span_of(value), "."))
		return xstrdup(value);
	extension = extension.length > 0 ? extension : span_of("txt");
	return xformat("%s%.*s", value, SPAN_ARGS(extension));
}

/* What follows "usage:", with the indented lines that continue it. */
static bool find_synopsis(struct span output, struct buffer *synopsis)
{
	bool found = false;

	for (struct span line; output.length > 0;) {
		span_split(output, '\n', &line, &output);
		if (found && span_while(line, " \t") == 0)
			break;
		if (!found && span_is_folded(span_first(span_trim(line), 6), "usage:")) {
			found = true;
			line = span_after(span_trim(line), 6);
		}
		if (found)
			buffer_printf(synopsis, "%.*s ", SPAN_ARGS(line));
	}
	return found;
}

/* Takes off a word, or a group in brackets. */
static bool next_item(struct span *rest, struct span *item)
{
	size_t length = 0;

	*rest = span_after(*rest, span_while(*rest, " \t\r"));
	for (int depth = 0; length < rest->length; length++) {
		struct span byte = span_first(span_after(*rest, length), 1);

		depth += (int)span_while(byte, "[<({") - (int)span_while(byte, "]>)}");
		if (depth <= 0 && span_while(byte, " \t\r"))
			break;
	}
	return length > 0 && span_take(rest, length, item);
}

static void add_item(struct strings *arguments, struct span item)
{
	const char *last = arguments->count ? arguments->items[arguments->count - 1] : "";
	struct span rest = item, first;

	if (arguments->count == USAGE_ARGUMENTS_MAX || !words_next(&rest, NAME_BYTES "-", &first))
		return;

	/* An option's name says what its value is. */
	auto_free char *name = xformat("%s %.*s", *last == '-' ? last : "", SPAN_ARGS(item));
	bool is_literal = span_starts(first, "-") || span_starts(item, "{") || span_has(item, '|');
	strings_adopt(arguments, is_literal ? span_dup(first) : usage_make_up(span_of(name)));
}

/* Of "(--a A | --b B)" it takes the first. What is in square brackets is optional. */
static void add_items(struct strings *arguments, struct span rest, bool optional)
{
	for (struct span item, inner; next_item(&rest, &item);) {
		if (span_starts(item, "(") && !optional) {
			struct span choice = span_after(span_first(item, span_until(item, "|")), 1);

			while (next_item(&choice, &inner))
				add_item(arguments, inner);
		} else if (span_starts(item, "[") == optional && !span_starts(item, "[-") &&
			   !span_is_folded(item, "[options]")) {
			add_item(arguments, item);
		}
	}
}

bool usage_read(const struct run *run, struct strings *arguments)
{
	auto_buffer struct buffer synopsis = { 0 };
	struct span item, name = span_of(leaf_of(run->script));

	if (!find_synopsis(run->outputs[RUN_STDERR], &synopsis) &&
	    !find_synopsis(run->outputs[RUN_STDOUT], &synopsis))
		return false;

	/* The arguments follow the script's name. Where that comes again, another form starts. */
	struct span rest = buffer_span(&synopsis);
	size_t at = span_find(rest, name);
	rest = span_after(rest, at < rest.length ? at : 0);
	next_item(&rest, &item);
	rest = span_first(rest, span_find(rest, name));
	add_items(arguments, rest, false);
	if (arguments->count == 0)
		add_items(arguments, rest, true);
	return true;
}

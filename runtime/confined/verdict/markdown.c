#include "runtime/confined/verdict/markdown.h"

#include "runtime/confined/verdict/usage.h"
#include "runtime/confined/verdict/words.h"

enum { PLACEHOLDER_MAX = 60 };

struct reader {
	struct span rest;
	unsigned line;
	markdown_visitor *visit;
	void *context;
};

static bool next_line(struct reader *reader, struct span *line)
{
	if (reader->rest.length == 0)
		return false;
	span_take(&reader->rest, span_until(reader->rest, "\r\n"), line);
	reader->rest = span_after(reader->rest, span_starts(reader->rest, "\r\n") ? 2 : 1);
	reader->line++;
	return true;
}

static bool looks_like_command(struct span code)
{
	struct span program, argument;

	code = span_after(code, span_starts(code, "$ ") ? 2 : 0);
	if (!span_next(&code, " \t", &program) || !span_next(&code, " \t", &argument))
		return false;

	auto_free char *name = span_dup(program);
	return span_starts(program, "./") ||
	       table_has_word(words_section("markdown"), "programs", name);
}

/* The length of a "<some name>" at the start, or 0. A shell would take it for redirections. */
static size_t placeholder_length(struct span text)
{
	struct span rest = span_first(span_after(text, 1), PLACEHOLDER_MAX);
	struct span name = span_first(rest, span_while(rest, NAME_BYTES "-./ "));

	return span_starts(text, "<") && span_while(name, LETTERS) > 0 && !span_ends(name, " ") &&
			       span_starts(span_after(rest, name.length), ">") ?
		       name.length + 2 :
		       0;
}

static void add_line(struct buffer *commands, struct span line)
{
	line = span_after(line, span_starts(line, "$ ") ? 2 : 0);
	for (size_t length; line.length > 0; line = span_after(line, length ? length : 1)) {
		length = placeholder_length(line);
		if (length > 0) {
			auto_free char *value = usage_make_up(span_first(line, length));

			buffer_add_text(commands, value);
		} else if (*line.data) {
			buffer_add_byte(commands, *line.data);
		}
	}
	buffer_add_byte(commands, '\n');
}

static void offer_line(const struct reader *reader, struct span code)
{
	auto_buffer struct buffer commands = { 0 };

	if (!looks_like_command(span_trim(code)))
		return;
	add_line(&commands, span_trim(code));
	reader->visit(reader->context, reader->line, buffer_span(&commands));
}

static void read_fenced(struct reader *reader, size_t indent, struct span fence, struct span info)
{
	const json_t *table = words_section("markdown");
	auto_buffer struct buffer commands = { 0 };
	struct span language = span_of(""), line;
	unsigned first = reader->line + 1;
	bool continues = false;

	words_next(&info, NAME_BYTES "-", &language);

	bool is_plain = language.length == 0 || words_have(table, "plain", language),
	     is_transcript = words_have(table, "transcripts", language),
	     is_shell = words_have(table, "shells", language);
	while (next_line(reader, &line)) {
		size_t margin = span_while(line, " \t>");
		struct span code = span_trim(span_after(line, margin));

		if (span_same(span_first(code, fence.length), fence) &&
		    span_while(code, "`~") == code.length)
			break;
		if (is_shell || continues ||
		    ((is_transcript || is_plain) &&
		     (span_starts(code, "$ ") || looks_like_command(code)))) {
			add_line(&commands, span_after(line, smaller(margin, indent)));
			continues = span_ends(line, "\\");
		}
	}
	if (buffer_length(&commands) > 0)
		reader->visit(reader->context, first, buffer_span(&commands));
}

static void read_inline(const struct reader *reader, struct span line)
{
	for (struct span ticks; words_next(&line, "`", &ticks);) {
		size_t length = span_find(line, ticks);

		if (length == line.length)
			continue;
		offer_line(reader, span_first(line, length));
		line = span_after(line, length + ticks.length);
	}
}

void markdown_find_commands(struct span text, markdown_visitor *visit, void *context)
{
	struct reader reader = { span_after(text, span_starts(text, "\xef\xbb\xbf") ? 3 : 0), 0,
				 visit, context };

	for (struct span line; next_line(&reader, &line);) {
		size_t indent = span_while(line, " \t>-*+.)0123456789"); /* of a quote or a list */
		struct span rest = span_after(line, indent);
		struct span fence =
			span_first(rest, span_while(rest, span_starts(rest, "~") ? "~" : "`"));

		rest = span_after(rest, fence.length);
		if (fence.length >= 3 && !span_has(rest, '`'))
			read_fenced(&reader, indent, fence, rest);
		else if ((span_starts(line, "    ") || span_starts(line, "\t")) &&
			 looks_like_command(span_trim(line)))
			offer_line(&reader, line);
		else
			read_inline(&reader, line);
	}
}

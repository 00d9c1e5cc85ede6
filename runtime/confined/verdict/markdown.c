#include "runtime/confined/verdict/markdown.h"

#include "runtime/confined/verdict/argv.h"
#include "runtime/confined/verdict/usage.h"
#include "runtime/confined/verdict/words.h"

enum { PLACEHOLDER_MAX = 60, SCANNED_MAX = 4096 /* of a command, for its end */ };

#define PROGRAM_BYTES "abcdefghijklmnopqrstuvwxyz0123456789_-./"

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

/* Of "$ ", "% " or "user@host:~$ " at the start, or 0. */
static size_t prompt_length(struct span line)
{
	struct span word = span_first(line, span_until(line, " "));
	bool is_prompt = span_is(word, "$") || span_is(word, "%") ||
			 (span_has(word, '@') && (span_ends(word, "$") || span_ends(word, "#")));

	return is_prompt && word.length < line.length ? word.length + 1 : 0;
}

static bool is_assignment(struct span code)
{
	size_t name = span_while(code, NAME_BYTES);

	return name > 0 && span_starts(span_after(code, name), "=");
}

/* Whether it starts with a listed program, past any variables, and gives that an argument. */
static bool calls_program(struct span command)
{
	struct span program = { 0 };

	while (span_next(&command, " \t", &program) && is_assignment(program))
		continue;
	if (span_trim(command).length == 0)
		return false;

	auto_free char *path = span_dup(program);
	return span_starts(program, "./") || table_has_word(words_section("markdown"), "programs",
							    *path == '/' ? leaf_of(path) : path);
}

/* Any part of a pipeline or a list counts, and so does any program that puts a variable in a URL.
 */
static bool looks_like_command(struct span code)
{
	code = span_after(code, prompt_length(code));

	struct span first = span_first(code, span_until(code, " \t|;&")),
		    url = span_after(code, span_find(code, span_of("://")));
	if (!is_assignment(first) &&
	    (first.length == 0 || span_while(first, PROGRAM_BYTES) < first.length))
		return calls_program(code);
	if (!is_assignment(first) && span_has(span_first(url, span_until(url, " ")), '$'))
		return true;
	for (struct span command; span_next(&code, "|;&(", &command);)
		if (calls_program(command))
			return true;
	return false;
}

/* Whether it only prepares for the commands after it. */
static bool sets_the_scene(struct span code)
{
	return is_assignment(code) || span_starts(code, "export ");
}

/* Whether a shell would want the next line too. A here-document takes all that follow. */
static bool is_unfinished(struct span commands)
{
	struct span code = span_first(commands, 0); /* up to its last word */
	char quote = '\0';

	for (size_t i = 0; i < commands.length; i++) {
		struct span rest = span_after(commands, i);
		char byte = *rest.data;

		if (!quote && span_starts(rest, " #"))
			i += span_until(rest, "\n") - 1;
		else if (!quote && span_starts(rest, "<<"))
			return true;
		else if (byte == '\\' && quote != '\'')
			i++;
		else if (byte == quote)
			quote = '\0';
		else if (!quote && (byte == '"' || byte == '\''))
			quote = byte;
		if (byte != ' ' && byte != '\n')
			code = span_first(commands, i + 1);
	}
	return quote || span_ends(code, "\\\n") || span_ends(code, "|") || span_ends(code, "&&");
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
	line = span_after(line, prompt_length(line));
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
	reader->visit(reader->context, reader->line, LANGUAGE_SHELL, buffer_span(&commands));
}

/* The commands that are picked from a block which may also hold their output, or none at all */
struct picking {
	struct buffer commands;
	size_t start; /* of the last command */
	bool has_command, continues;
};

static void pick(struct picking *picking, struct span line)
{
	struct span code = span_trim(line);
	bool is_command = prompt_length(code) > 0 || looks_like_command(code);

	if (!picking->continues && !is_command && !sets_the_scene(code))
		return;
	if (!picking->continues)
		picking->start = buffer_length(&picking->commands);
	add_line(&picking->commands, line);
	picking->has_command |= is_command;

	struct span command = span_after(buffer_span(&picking->commands), picking->start);
	picking->continues = command.length > SCANNED_MAX || is_unfinished(command);
}

static void offer_picked(const struct reader *reader, unsigned first, struct picking *picking)
{
	if (picking->has_command)
		reader->visit(reader->context, first, LANGUAGE_SHELL,
			      buffer_span(&picking->commands));
	buffer_free(&picking->commands);
}

static void read_fenced(struct reader *reader, size_t indent, struct span fence, struct span info)
{
	const json_t *table = words_section("markdown");
	struct span language = span_of(""), line;
	unsigned first = reader->line + 1;
	struct picking picking = { 0 };
	auto_buffer struct buffer whole = { 0 };

	words_next(&info, NAME_BYTES "-", &language);

	enum language other = example_language_named(language);
	bool is_plain = language.length == 0 || words_have(table, "plain", language),
	     is_shell = words_have(table, "shells", language);
	while (next_line(reader, &line)) {
		size_t margin = span_while(line, " \t>");
		struct span code = span_trim(span_after(line, margin));

		if (span_same(span_first(code, fence.length), fence) &&
		    span_while(code, "`~") == code.length)
			break;
		line = span_after(line, smaller(margin, indent));
		buffer_add_span(&whole, line);
		buffer_add_byte(&whole, '\n');
		if (is_plain && other == LANGUAGE_SHELL && !picking.continues)
			other = example_language_of(code);
		picking.has_command |= is_shell;
		if (is_shell)
			add_line(&picking.commands, line);
		else if (is_plain)
			pick(&picking, line);
	}
	offer_picked(reader, first, &picking);
	if (other != LANGUAGE_SHELL)
		reader->visit(reader->context, first, other, buffer_span(&whole));
}

static bool is_indented(struct span line)
{
	return span_starts(line, "    ") || span_starts(line, "\t");
}

static void read_indented(struct reader *reader, struct span line)
{
	size_t indent = span_while(line, " \t");
	unsigned first = reader->line;
	struct picking picking = { 0 };

	do
		pick(&picking, span_after(line, smaller(span_while(line, " \t"), indent)));
	while (picking.continues && is_indented(reader->rest) && next_line(reader, &line));
	offer_picked(reader, first, &picking);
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
		else if (is_indented(line) &&
			 (calls_program(line) ||
			  (!span_has(line, '`') && looks_like_command(span_trim(line)))))
			read_indented(&reader, line);
		else
			read_inline(&reader, line);
	}
}

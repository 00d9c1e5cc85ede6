#include "runtime/lib/files/shell_words.h"

#define SEPARATORS " \t\n;&|()<>`"

#define INTERPRETERS "sh bash dash zsh ksh fish node bun lua perl php python ruby awk"

/* After one of these words a command has yet to start. */
#define KEYWORDS "! { builtin command do elif else eval if then time until while"

enum { QUOTING_DEPTH_MAX = 3 }; /* as in sh -c "sh -c '...'" */

static bool is_one_of(struct span word, const char *words)
{
	for (struct span rest = span_of(words), listed; span_next(&rest, " ", &listed);)
		if (span_same(listed, word))
			return true;
	return false;
}

/* A version may follow the name, as in python3.11. */
static bool is_interpreter(const char *word)
{
	const char *slash = strrchr(word, '/');
	struct span name = span_of(slash ? slash + 1 : word);

	while (name.length > 0 && strchr("0123456789.", name.data[name.length - 1]))
		name.length--;
	return is_one_of(name, INTERPRETERS);
}

/* Takes a word off *rest, without its quotes. */
static void take_word(struct span *rest, struct buffer *word)
{
	struct span byte;

	buffer_truncate(word, 0);
	for (char quote = '\0'; (quote || span_while(span_first(*rest, 1), SEPARATORS) == 0) &&
				span_take(rest, 1, &byte);) {
		if (quote && *byte.data == quote)
			quote = '\0';
		else if (!quote && (*byte.data == '"' || *byte.data == '\''))
			quote = *byte.data;
		else if (*byte.data != '\\' || quote == '\'' || span_take(rest, 1, &byte))
			buffer_add_span(word, byte);
	}
}

static void add_path(struct strings *programs, const char *word)
{
	const char *slash = strchr(word, '/');

	if (span_starts(span_of(word), "$HOME/") || span_starts(span_of(word), "${HOME}/"))
		strings_adopt(programs, xformat("~%s", slash));
	else if (*word == '$' && slash)
		strings_adopt(programs, xformat(".%s", slash));
	else
		strings_add(programs, word);
}

static void find(struct span rest, size_t most, int depth, struct strings *programs)
{
	auto_buffer struct buffer word = { 0 };
	bool awaits_script = false, starts_command = true;

	while (rest.length > 0 && programs->count <= most) {
		struct span gap = span_first(rest, span_while(rest, SEPARATORS));

		rest = span_after(rest, gap.length);
		starts_command |= span_while(gap, " \t") < gap.length;
		take_word(&rest, &word);

		const char *text = buffer_text(&word), *equals = strchr(text, '=');
		bool is_option = *text == '-';
		if (!*text || span_has(gap, '>')) /* that one is written, not run */
			continue;
		if (*text == '/' && (span_ends(gap, ")") || span_ends(gap, "`")))
			strings_adopt(programs, xformat(".%s", text));
		if (!is_option && (awaits_script || strchr(text, '/')))
			add_path(programs, text);
		if (equals && strchr(equals, '/'))
			add_path(programs, equals + 1);
		if (depth < QUOTING_DEPTH_MAX && strpbrk(text, SEPARATORS))
			find(span_of(equals && is_option ? equals + 1 : text), most, depth + 1,
			     programs);
		awaits_script = is_interpreter(text) || (awaits_script && is_option) ||
				(starts_command && is_one_of(span_of(text), ". source"));
		starts_command &= equals || is_one_of(span_of(text), KEYWORDS);
	}
}

void shell_words_find_programs(struct span command, size_t most, struct strings *programs)
{
	find(command, most, 0, programs);
}

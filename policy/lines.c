/*
 * inih cuts long lines and section names without a word, never reports an empty section, joins
 * indented lines and knows no quotes. So it is fed through next_line(), which deals with all of
 * those and shows it only the start of each KEY = VALUE line; the value is then taken whole from
 * the original.
 */
#include "policy/lines.h"

#include <ini.h>
#include <string.h>

#include "runtime/lib/base/text.h"

struct feeder {
	struct span rest, line;
	unsigned number;
	bool unclaimed; /* inih has the line and has not made a pair of it */
	const struct line_handlers *handlers;
	void *context;
};

/* The length of the quoted run at `at`. A quote within a word, as in o'brien, starts none. */
static size_t quoted_length(struct span text, size_t at)
{
	const char quote[] = { text.data[at], '\0' };

	if ((*quote != '"' && *quote != '\'') || (at > 0 && !strchr(" \t=:,", text.data[at - 1])))
		return 0;

	struct span inner = span_after(text, at + 1);
	size_t length = span_until(inner, quote);
	return length < inner.length ? length + 2 : 0;
}

struct span lines_unquote(struct span value)
{
	if (value.length == 0 || quoted_length(value, 0) != value.length)
		return value;
	return span_first(span_after(value, 1), value.length - 2);
}

bool lines_next_word(struct span *rest, const char *separators, struct span *word)
{
	size_t length = 0;

	*rest = span_after(*rest, span_while(*rest, separators));
	while (length < rest->length && !strchr(separators, rest->data[length])) {
		size_t quoted = quoted_length(*rest, length);

		length += quoted ? quoted : 1;
	}
	return length > 0 && span_take(rest, length, word);
}

static struct span without_comment(struct span line)
{
	struct span rest = line, word;

	while (lines_next_word(&rest, " \t", &word))
		if (span_starts(word, "#") || span_starts(word, ";"))
			return span_trim(span_first(line, line.length - rest.length - word.length));
	return span_trim(line);
}

int lines_check(struct span line, struct error *err)
{
	if (!utf8_valid(line))
		return fail(err, ERR_INVALID, "'%.*s' is not UTF-8; save the file as UTF-8",
			    SPAN_ARGS(line));
	for (uint32_t c; line.length > 0;) {
		line = span_after(line, utf8_decode(line, &c));
		if ((c < ' ' && c != '\t') || (c >= 0x7f && c <= 0xa0) || c == 0xfeff ||
		    (c >= 0x200b && c <= 0x200f))
			return fail(err, ERR_INVALID,
				    "the line holds the invisible character U+%04X; remove it, "
				    "or type a plain space",
				    c);
	}
	return 0;
}

/* Handles a line that is not for inih. Returns 1 if it is for inih, or -1 if it is faulty. */
static int classify(struct feeder *feeder, struct error *err)
{
	if (feeder->line.length > POLICY_LINE_MAX)
		return fail(err, ERR_INVALID,
			    "the line is %zu bytes long, and the limit is 8 KiB; repeat the "
			    "key on several lines",
			    feeder->line.length);

	struct span line = feeder->line = without_comment(feeder->line);
	if (lines_check(line, err) < 0)
		return -1;
	if (!span_starts(line, "["))
		return line.length > 0;
	if (span_until(line, "]") != line.length - 1) {
		feeder->handlers->heading(feeder->context, feeder->number, span_of(""));
		return 0;
	}
	feeder->handlers->heading(feeder->context, feeder->number,
				  span_trim(span_first(span_after(line, 1), line.length - 2)));
	return 0;
}

static char *next_line(char *into, int size, void *stream)
{
	struct feeder *feeder = stream;
	struct error err;

	if (feeder->unclaimed) {
		error_set(&err, ERR_INVALID,
			  "'%.*s' is not 'key = value'; a value cannot go on over lines, so "
			  "repeat its key",
			  SPAN_ARGS(span_first(feeder->line, 80)));
		feeder->handlers->fault(feeder->context, feeder->number, &err);
	}
	for (feeder->unclaimed = false; !feeder->unclaimed;) {
		if (feeder->rest.length == 0)
			return NULL;
		feeder->number++;
		span_take(&feeder->rest, span_until(feeder->rest, "\r\n"), &feeder->line);
		feeder->rest = span_after(feeder->rest, span_starts(feeder->rest, "\r\n") ? 2 : 1);

		int result = classify(feeder, &err);
		if (result < 0)
			feeder->handlers->fault(feeder->context, feeder->number, &err);
		feeder->unclaimed = result > 0;
	}

	size_t shown = smaller(span_until(feeder->line, "=:") + 1, (size_t)size / 2);
	span_to_text(span_first(feeder->line, shown), into, (size_t)size);
	return into;
}

static int on_pair(void *user, const char *section, const char *key, const char *shown_value)
{
	struct feeder *feeder = user;
	struct span value = span_after(feeder->line, span_until(feeder->line, "=:") + 1);

	feeder->unclaimed = false;
	feeder->handlers->pair(feeder->context, feeder->number, key, span_trim(value));
	return 1;
}

void lines_read(struct span text, const struct line_handlers *handlers, void *context)
{
	struct feeder feeder = { .rest = text, .handlers = handlers, .context = context };

	/* Its result names only the first faulty line, and each has been reported by then. */
	must(ini_parse_stream(next_line, &feeder, on_pair, &feeder) == -2 ? NULL : &feeder);
}

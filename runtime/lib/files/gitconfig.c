#include "runtime/lib/files/gitconfig.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_BYTES LETTERS "0123456789-"
#define BLANKS " \t\r"

struct gitconfig gitconfig_start(struct span text)
{
	size_t mark = span_starts(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

	return (struct gitconfig){ span_after(text, mark) };
}

/* A line's end, in either form, and the end of the text all read as '\n'. */
static char take_byte(struct span *rest)
{
	struct span byte;

	if (span_starts(*rest, "\r\n"))
		*rest = span_after(*rest, 1);
	return (char)(span_take(rest, 1, &byte) ? *byte.data : '\n');
}

static bool take_if(struct span *rest, const char *text)
{
	bool is_there = span_starts(*rest, text);

	*rest = span_after(*rest, is_there ? strlen(text) : 0);
	return is_there;
}

static void skip(struct span *rest, const char *set)
{
	*rest = span_after(*rest, span_while(*rest, set));
}

static void skip_line(struct span *rest)
{
	while (take_byte(rest) != '\n')
		continue;
}

static void take_name(struct span *rest, struct buffer *name)
{
	buffer_truncate(name, 0);
	for (size_t left = span_while(*rest, NAME_BYTES); left > 0; left--)
		buffer_add_byte(name, ascii_lower(take_byte(rest)));
}

/* After the bracket: `section]`, `section.subsection]` or `section "subsection"]`. */
static bool take_heading(struct span *rest, struct buffer *section)
{
	take_name(rest, section);
	skip(rest, NAME_BYTES ".");
	skip(rest, BLANKS);
	if (!take_if(rest, "\""))
		return take_if(rest, "]");
	while (!take_if(rest, "\"")) {
		take_if(rest, "\\");
		if (rest->length == 0 || span_starts(*rest, "\n") || span_starts(*rest, "\r\n"))
			return false;
		take_byte(rest);
	}
	return take_if(rest, "]");
}

/* Returns -1 for an escape that git does not have. */
static int unescape(char byte)
{
	switch (byte) {
	case 'b':
		return '\b';
	case 'n':
		return '\n';
	case 't':
		return '\t';
	case '"':
	case '\\':
		return byte;
	default:
		return -1;
	}
}

static void add_to_value(struct gitconfig *config, int byte, int as_of_old)
{
	buffer_add_byte(&config->value, byte);
	buffer_add_byte(&config->old_value, as_of_old);
}

static void cut_value(struct gitconfig *config, size_t length)
{
	buffer_truncate(&config->value, length);
	buffer_truncate(&config->old_value, length);
}

/* Takes the rest of the line and those that continue it, less unquoted blanks at either end. */
static bool take_value(struct gitconfig *config)
{
	struct span *rest = &config->rest;
	bool is_quoted = false, is_sound = true;
	size_t kept = 0;

	cut_value(config, 0);
	for (char byte; (byte = take_byte(rest)) != '\n';) {
		if (!is_quoted && (byte == '#' || byte == ';')) {
			skip_line(rest);
			break;
		}
		if (!is_quoted && span_has(span_of(BLANKS), byte)) {
			if (buffer_length(&config->value) > 0)
				add_to_value(config, byte, ' ');
			continue;
		}
		if (byte == '"') {
			is_quoted = !is_quoted;
		} else if (byte != '\\') {
			add_to_value(config, byte, byte);
		} else if ((byte = take_byte(rest)) != '\n') {
			is_sound &= unescape(byte) >= 0;
			add_to_value(config, unescape(byte), unescape(byte));
		}
		kept = buffer_length(&config->value);
	}
	cut_value(config, kept);
	return is_sound && !is_quoted;
}

bool gitconfig_next(struct gitconfig *config)
{
	struct span *rest = &config->rest;

	while (skip(rest, BLANKS "\n"), rest->length > 0) {
		if (take_if(rest, "[")) {
			if (!take_heading(rest, &config->section))
				skip_line(rest);
			continue;
		}
		take_name(rest, &config->name);
		skip(rest, " \t");
		if (buffer_length(&config->name) == 0 || !take_if(rest, "="))
			skip_line(rest);
		else if (take_value(config))
			return true;
	}
	return false;
}

void gitconfig_free(struct gitconfig *config)
{
	buffer_free(&config->section);
	buffer_free(&config->name);
	buffer_free(&config->value);
	buffer_free(&config->old_value);
}

#include "runtime/lib/base/escapes.h"

#include <string.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/text.h"

enum { ENQ = 0x05, BEL = 0x07, CAN = 0x18, SUB = 0x1a, ESC = 0x1b, DEL = 0x7f };

static struct span held(const struct escapes *filter)
{
	return (struct span){ filter->held, filter->length };
}

static void hold(struct escapes *filter, unsigned char byte)
{
	if (filter->length == sizeof(filter->held))
		filter->overflowed = true;
	else
		filter->held[filter->length++] = (char)byte;
}

/* The terminal would type its answer to one of these into whichever program has it now. */
static bool is_question(struct span sequence)
{
	static const char *const endings[] = { "c", "n", "t", "x", "$p", "?u", ">q", ">0q", "S" };

	if (span_starts(sequence, "\033]"))
		return !span_starts(sequence, "\033]8;") &&
		       span_find(sequence, span_of(";?")) < sequence.length;
	for (size_t i = 0; span_starts(sequence, "\033[") && i < COUNT(endings); i++)
		if (span_ends(sequence, endings[i]))
			return *endings[i] != 'S' || span_has(sequence, '?'); /* else it scrolls */
	return span_is(sequence, "\033Z") || (span_has(sequence, '?') && span_ends(sequence, "m"));
}

static void release(struct escapes *filter, bool allowed, struct buffer *out)
{
	if (allowed && !filter->overflowed && !(filter->is_replay && is_question(held(filter))))
		buffer_add_span(out, held(filter));
	filter->state = IN_TEXT;
	filter->length = 0;
	filter->overflowed = false;
}

/* Titles, colours, links and prompt marks. The clipboard is 52. */
static bool is_allowed_string(struct span string)
{
	static const char *const allowed[] = { "0",  "1",   "2",   "4",   "8",   "10", "11",
					       "12", "104", "110", "111", "112", "133" };
	struct span body = span_after(string, 2), number = span_first(body, span_until(body, ";"));
	uint32_t character;

	for (size_t length; body.length > 0; body = span_after(body, length))
		if ((length = utf8_decode(body, &character)) == 0 || character < ' ' ||
		    (character >= DEL && character < 0xa0))
			return false;
	for (size_t i = 0; i < COUNT(allowed); i++)
		if (span_starts(string, "\033]") && span_is(number, allowed[i]))
			return true;
	return false;
}

/* 't' moves windows and types their titles back, but for asking the size; 'i' prints. */
static bool is_allowed_csi(struct span sequence)
{
	static const char *const harmless[] = { "\033[14t", "\033[16t", "\033[18t" };

	for (size_t i = 0; i < COUNT(harmless); i++)
		if (span_is(sequence, harmless[i]))
			return true;
	return !span_ends(sequence, "t") && !span_ends(sequence, "i");
}

/* Each of these returns false to have the byte looked at again in the new state. */

static bool in_text(struct escapes *filter, unsigned char byte, struct buffer *out)
{
	if (byte == ESC || byte >= 0x80) {
		hold(filter, byte);
		filter->state = byte == ESC ? IN_ESCAPE : IN_CHARACTER;
	} else if (byte != ENQ && !(byte == BEL && filter->is_replay)) {
		buffer_add_byte(out, byte);
	}
	return true;
}

/* C1 controls open the same sequences as ESC does, alone or encoded as UTF-8. */
static bool in_character(struct escapes *filter, unsigned char byte, struct buffer *out)
{
	bool continues = (byte & 0xc0) == 0x80;
	uint32_t character;

	if (continues)
		hold(filter, byte);
	if (utf8_decode(held(filter), &character) > 0) {
		release(filter, character >= 0xa0, out);
	} else if (!continues || filter->length == 4) {
		utf8_append(out, 0xfffd);
		release(filter, false, out);
	}
	return continues;
}

static bool in_sequence(struct escapes *filter, unsigned char byte, struct buffer *out)
{
	bool just_begun = filter->state == IN_ESCAPE && filter->length == 1;

	if (byte < ' ' || byte >= DEL) {
		release(filter, false, out);
		return false;
	}
	hold(filter, byte);
	if (just_begun && byte == '[')
		filter->state = IN_CSI;
	else if (just_begun && strchr("]PX^_k", byte))
		filter->state = IN_STRING;
	else if (filter->state == IN_CSI && byte >= '@')
		release(filter, is_allowed_csi(held(filter)), out);
	else if (filter->state == IN_ESCAPE && byte >= '0')
		release(filter, true, out);
	return true;
}

static bool in_string(struct escapes *filter, unsigned char byte, struct buffer *out)
{
	bool after_escape = filter->state == IN_STRING_ESCAPE;

	if (after_escape ? byte == '\\' : byte == BEL) {
		bool allowed = is_allowed_string(held(filter));

		if (after_escape)
			hold(filter, ESC);
		hold(filter, byte);
		release(filter, allowed, out);
	} else if (after_escape) {
		release(filter, false, out);
		in_text(filter, ESC, out);
		return false;
	} else if (byte == ESC) {
		filter->state = IN_STRING_ESCAPE;
	} else if (byte == CAN || byte == SUB ||
		   byte == '\n') { /* or it could swallow all that follows */
		release(filter, false, out);
		return byte != '\n';
	} else {
		hold(filter, byte);
	}
	return true;
}

void escapes_filter(struct escapes *filter, struct span input, struct buffer *out)
{
	static bool (*const states[])(struct escapes *, unsigned char, struct buffer *) = {
		[IN_TEXT] = in_text,       [IN_CHARACTER] = in_character,
		[IN_ESCAPE] = in_sequence, [IN_CSI] = in_sequence,
		[IN_STRING] = in_string,   [IN_STRING_ESCAPE] = in_string,
	};

	for (size_t i = 0; i < input.length;)
		i += states[filter->state](filter, (unsigned char)input.data[i], out);
}

int escapes_write(struct escapes *filter, int fd, struct span input)
{
	auto_buffer struct buffer safe = { 0 };

	if (filter)
		escapes_filter(filter, input, &safe);
	return fd_write_all(fd, filter ? buffer_span(&safe) : input);
}

#include "runtime/lib/base/terminal_modes.h"

#define CSI "\033["

/* DEC's private modes. The alternate screens come first, since each has a keyboard of its own. */
static const struct {
	unsigned number;
	bool starts_on;
} switches[] = {
	{ 1049 },     { 1047 }, { 47 },                       /* the alternate screen */
	{ 1 },        { 66 },                                 /* cursor keys and keypad */
	{ 7, true },                                          /* wrapping */
	{ 25, true },                                         /* the cursor shows */
	{ 1000 },     { 1002 }, { 1003 }, { 1006 }, { 1007 }, /* the mouse */
	{ 1004 },                                             /* reports of focus */
	{ 2004 },                                             /* bracketed paste */
	{ 2026 },                                             /* drawing is held back */
	{ 2031 },     { 2048 },                               /* reports of colours and size */
};

static uint8_t leading_number(struct span text)
{
	uint64_t number = 0;

	span_to_number(span_first(text, span_until(text, ";")), UINT8_MAX, &number);
	return (uint8_t)number;
}

static void set_switches(struct terminal_modes *modes, struct span numbers, bool on)
{
	uint64_t number;

	for (struct span word; span_next(&numbers, ";", &word);)
		for (size_t i = 0; i < COUNT(switches); i++)
			if (span_to_number(word, UINT16_MAX, &number) &&
			    number == switches[i].number)
				modes->switched = (modes->switched & ~(1U << i)) |
						  (uint32_t)(on != switches[i].starts_on) << i;
}

/* `body` lies between CSI and the final byte. */
static void take_sequence(struct terminal_modes *modes, struct span body, char final,
			  struct buffer *answers)
{
	struct span rest = span_after(body, 1);
	unsigned count = leading_number(rest);

	if (span_starts(body, "?") && (final == 'h' || final == 'l'))
		set_switches(modes, rest, final == 'h');
	else if (span_starts(body, ">") && final == 'u')
		modes->keyboard = modes->keyboard << 8 | count;
	else if (span_starts(body, "=") && final == 'u')
		modes->keyboard = modes->keyboard >> 8 << 8 | count;
	else if (span_starts(body, "<") && final == 'u')
		modes->keyboard = count < 8 ? modes->keyboard >> 8 * (count ? count : 1) : 0;
	else if (span_starts(body, ">4") && final == 'm')
		modes->other_keys = leading_number(span_after(rest, 2));
	else if (answers && span_is(body, "6") && final == 'n')
		buffer_add_text(answers, CSI "1;1R");
	else if (answers && (body.length == 0 || span_is(body, "0")) && final == 'c')
		buffer_add_text(answers, CSI "?62c");
}

void terminal_modes_follow(struct terminal_modes *modes, struct span output, struct buffer *answers)
{
	for (size_t i = 0; i < output.length; i++) {
		char byte = output.data[i];

		if (byte == '\033')
			modes->length = 0;
		else if (modes->length == 0)
			continue;
		if (modes->length >= 2 && byte >= '@')
			take_sequence(modes, (struct span){ modes->held + 2, modes->length - 2 },
				      byte, answers);
		if (modes->length == sizeof(modes->held) ||
		    (modes->length == 1 ? byte != '[' : byte >= '@'))
			modes->length = 0;
		else
			modes->held[modes->length++] = byte;
	}
}

static void add_switches(const struct terminal_modes *modes, bool entering, struct buffer *out)
{
	for (size_t i = 0; i < COUNT(switches); i++)
		if (modes->switched & 1U << i)
			buffer_printf(out, CSI "?%u%c", switches[i].number,
				      entering != switches[i].starts_on ? 'h' : 'l');
	if (modes->other_keys)
		buffer_printf(out, CSI ">4;%um", entering ? modes->other_keys : 0);
	if (modes->keyboard)
		buffer_printf(out, CSI "=%uu", entering ? (uint8_t)modes->keyboard : 0);
}

void terminal_modes_enter(const struct terminal_modes *modes, struct buffer *out)
{
	add_switches(modes, true, out);
}

void terminal_modes_leave(const struct terminal_modes *modes, struct buffer *out)
{
	if (modes->keyboard) /* that of the screen which is being left */
		buffer_add_text(out, CSI "=0u");
	add_switches(modes, false, out);
}

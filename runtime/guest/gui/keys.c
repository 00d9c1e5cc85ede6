#include "runtime/guest/gui/keys.h"

#include <ctype.h>

#include "runtime/lib/base/text.h"

enum { ALT = 1, CONTROL = 2, META = 4, SHIFT = 8, FUNCTION_KEYS = 12, BEFORE_F1 = 111 };

/* The aliases are X's names, so that the browser and the desktop take the same. */
/* clang-format off */
static const struct key {
	const char *name, *alias;
	int code; /* Windows' virtual key, or a modifier's bit */
	const char *text;
} keys[] = {
	{ "Enter", "Return", 13, "\r" }, { "Space", " ", 32, " " }, { "Tab", "Tab", 9 },
	{ "Backspace", "BackSpace", 8 }, { "Escape", "Esc", 27 },
	{ "PageUp", "Page_Up", 33 }, { "PageDown", "Page_Down", 34 },
	{ "End", "End", 35 }, { "Home", "Home", 36 },
	{ "ArrowLeft", "Left", 37 }, { "ArrowUp", "Up", 38 },
	{ "ArrowRight", "Right", 39 }, { "ArrowDown", "Down", 40 },
	{ "Insert", "Ins", 45 }, { "Delete", "Del", 46 }, { 0 },
}, modifiers[] = {
	{ "Alt", "Option", ALT }, { "Control", "Ctrl", CONTROL }, { "Meta", "Super", META },
	{ "Shift", "Shift", SHIFT }, { 0 },
};
/* clang-format on */

static const struct key *find(const struct key *table, struct span name)
{
	for (; table->name; table++)
		if (span_is_folded(name, table->name) || span_is_folded(name, table->alias))
			return table;
	return NULL;
}

static json_t *event_of(const char *key, const char *code, int number, const char *text, int held)
{
	return must(json_pack("{s:s, s:s, s:s, s:i, s:i, s:s*}", "type", "keyDown", "key", key,
			      "code", code, "windowsVirtualKeyCode", number, "modifiers", held,
			      "text", held & ~SHIFT ? NULL : text));
}

static json_t *character_event(const char *text, int held)
{
	int upper = toupper((unsigned char)*text);
	auto_free char *code = isalnum(upper) ?
				       xformat("%s%c", isdigit(upper) ? "Digit" : "Key", upper) :
				       xstrdup("");
	auto_free char *shifted = xstrdup(text);

	if (held & SHIFT)
		text_upper(shifted);
	return event_of(shifted, code, *code ? upper : 0, shifted, held);
}

json_t *keys_event(const char *chord, struct error *err)
{
	struct span rest = span_of(chord), first, after;
	const struct key *key;
	uint32_t character;
	uint64_t number;
	int held = 0;

	for (; span_split(rest, '+', &first, &after) && (key = find(modifiers, first));
	     rest = after)
		held |= key->code;
	key = find(keys, rest);
	if (key)
		return event_of(key->code == ' ' ? " " : key->name, key->name, key->code, key->text,
				held);
	if (rest.length > 0 && utf8_decode(rest, &character) == rest.length)
		return character_event(rest.data, held);
	if (span_starts(rest, "F") && span_to_number(span_after(rest, 1), FUNCTION_KEYS, &number) &&
	    number > 0)
		return event_of(rest.data, rest.data, BEFORE_F1 + (int)number, NULL, held);
	error_set(err, ERR_INVALID,
		  "'%s' is not a key; write it like Enter, ArrowDown, a or Control+a", chord);
	return NULL;
}

/*
 * The pattern is run as an automaton: active[i] says that the text so far can end at byte i of it.
 */
#include "policy/glob.h"

#include <ctype.h>
#include <string.h>

#include "runtime/lib/base/memory.h"

static bool is_double_star(struct span pattern, size_t at)
{
	return (at > 0 && pattern.data[at - 1] == '*') ||
	       (at + 1 < pattern.length && pattern.data[at + 1] == '*');
}

static bool is_optional_segment(struct span rest)
{
	return span_is(rest, "/**") || span_starts(rest, "/**/");
}

/* Activates what can be reached by matching nothing. Returns whether anything is active. */
static bool skip_empty_matches(struct span pattern, bool *active, unsigned flags)
{
	bool any = false;

	for (size_t i = 0; i < pattern.length; i++) {
		if (!active[i])
			continue;
		any = true;
		if (pattern.data[i] == '*')
			active[i + 1] = true;
		else if (!(flags & GLOB_NO_SEGMENTS) && is_optional_segment(span_after(pattern, i)))
			active[i + 3] = true;
	}
	return any || active[pattern.length];
}

/* From the end, so that each state moves on by one byte only. */
static void step(struct span pattern, bool *active, unsigned char byte, unsigned flags)
{
	active[pattern.length] = false;
	for (size_t i = pattern.length; i-- > 0;) {
		unsigned char wanted = (unsigned char)pattern.data[i];

		if (!active[i])
			continue;
		if (wanted == '*') {
			active[i] = byte != '/' || (flags & GLOB_NO_SEGMENTS) ||
				    is_double_star(pattern, i);
			continue;
		}
		active[i] = false;
		if (byte == wanted ||
		    ((flags & GLOB_FOLD_CASE) && tolower(byte) == tolower(wanted)))
			active[i + 1] = true;
	}
}

/* Whether they differ before the pattern's first star. A slash just before that may be optional. */
static bool starts_differ(struct span pattern, struct span text)
{
	for (size_t i = 0;
	     i + 1 < pattern.length && pattern.data[i] != '*' && pattern.data[i + 1] != '*'; i++)
		if (i == text.length ||
		    tolower((unsigned char)pattern.data[i]) != tolower((unsigned char)text.data[i]))
			return true;
	return false;
}

bool glob_matches(struct span pattern, struct span text, unsigned flags)
{
	if (starts_differ(pattern, text))
		return false;

	auto_free bool *active = xcalloc(pattern.length + 1, sizeof(*active));

	active[0] = true;
	for (size_t i = 0; skip_empty_matches(pattern, active, flags) && i < text.length; i++)
		step(pattern, active, (unsigned char)text.data[i], flags);
	return active[pattern.length];
}

int glob_check_foreign(const char *glob, struct error *err)
{
	if (span_until(span_of(glob), "?[]{}\\") < span_of(glob).length)
		return fail(err, ERR_INVALID,
			    "'%.100s' has a wildcard other than * and **; write out each case",
			    glob);
	return 0;
}

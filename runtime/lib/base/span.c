#include "runtime/lib/base/span.h"

#include "runtime/lib/base/memory.h"

static bool in_set(char byte, const char *set)
{
	for (; *set; set++)
		if (*set == byte)
			return true;
	return false;
}

struct span span_trim(struct span span)
{
	span = span_after(span, span_while(span, " \t"));
	while (span.length > 0 && in_set(span.data[span.length - 1], " \t"))
		span.length--;
	return span;
}

bool span_is_folded(struct span span, const char *text)
{
	for (size_t i = 0; i < span.length; i++)
		if (text[i] == '\0' || ascii_lower(span.data[i]) != ascii_lower(text[i]))
			return false;
	return text[span.length] == '\0';
}

bool span_ends(struct span span, const char *suffix)
{
	size_t length = strlen(suffix);

	return span.length >= length && span_is(span_after(span, span.length - length), suffix);
}

bool span_has(struct span span, char byte)
{
	return span.length > 0 && memchr(span.data, byte, span.length) != NULL;
}

size_t span_find(struct span span, struct span needle)
{
	if (span.length == 0)
		return 0;

	const char *found = needle.length == 1 ?
				    memchr(span.data, needle.data[0], span.length) :
				    memmem(span.data, span.length, needle.data, needle.length);
	return found ? (size_t)(found - span.data) : span.length;
}

size_t span_while(struct span span, const char *set)
{
	size_t length = 0;

	while (length < span.length && in_set(span.data[length], set))
		length++;
	return length;
}

size_t span_until(struct span span, const char *set)
{
	size_t length = 0;

	while (length < span.length && !in_set(span.data[length], set))
		length++;
	return length;
}

bool span_split(struct span span, char separator, struct span *before, struct span *after)
{
	size_t at = span_find(span, (struct span){ &separator, 1 });

	*before = span_first(span, at);
	*after = span_after(span, at + 1);
	return at < span.length;
}

bool span_next(struct span *rest, const char *separators, struct span *field)
{
	*rest = span_after(*rest, span_while(*rest, separators));
	return span_take(rest, span_until(*rest, separators), field) && field->length > 0;
}

bool span_take(struct span *rest, size_t count, struct span *taken)
{
	if (count > rest->length)
		return false;
	*taken = span_first(*rest, count);
	*rest = span_after(*rest, count);
	return true;
}

bool span_to_number(struct span span, uint64_t most, uint64_t *number)
{
	uint64_t value = 0;

	for (size_t i = 0; i < span.length; i++) {
		if (span.data[i] < '0' || span.data[i] > '9')
			return false;
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, span.data[i] - '0', &value))
			return false;
	}
	if (span.length == 0 || value > most)
		return false;
	*number = value;
	return true;
}

bool span_to_text(struct span span, char *text, size_t size)
{
	if (span.length >= size || span_has(span, '\0'))
		return false;
	if (span.length > 0)
		memcpy(text, span.data, span.length);
	text[span.length] = '\0';
	return true;
}

char *span_dup(struct span span)
{
	return span.length ? must(strndup(span.data, span.length)) : xstrdup("");
}

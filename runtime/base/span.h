/* A view of bytes that someone else owns. Pointer arithmetic on untrusted input belongs here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
	const char *data;
	size_t length;
};

/* For "%.*s". */
#define SPAN_ARGS(span) (int)(span).length, (span).data

static inline char ascii_lower(char byte)
{
	return (char)(byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte);
}

struct span span_of(const char *text);

/* Both clamp `count` to the span's length. */
struct span span_first(struct span span, size_t count);
struct span span_after(struct span span, size_t count);

/* Removes spaces and tabs from both ends. */
struct span span_trim(struct span span);

bool span_same(struct span a, struct span b);
bool span_is(struct span span, const char *text);
bool span_is_folded(struct span span, const char *text);
bool span_starts(struct span span, const char *prefix);
bool span_ends(struct span span, const char *suffix);
bool span_has(struct span span, char byte);

/* The offset of `needle`, or the span's length if it is absent. */
size_t span_find(struct span span, struct span needle);

/* The length of the leading run of bytes that are, or are not, in `set`. */
size_t span_while(struct span span, const char *set);
size_t span_until(struct span span, const char *set);

/* Splits at the first `separator`. Without one, *before is everything and the result is false. */
bool span_split(struct span span, char separator, struct span *before, struct span *after);

/* Takes the next non-empty field off *rest; false when none is left. */
bool span_next(struct span *rest, const char *separators, struct span *field);

/* Takes `count` bytes off *rest; false if it has fewer. */
bool span_take(struct span *rest, size_t count, struct span *taken);

/* Reads a span made of decimal digits alone. */
bool span_to_number(struct span span, uint64_t most, uint64_t *number);

/* Copies into a C string; false if it does not fit or holds a NUL. */
bool span_to_text(struct span span, char *text, size_t size);

char *span_dup(struct span span) __attribute__((returns_nonnull));

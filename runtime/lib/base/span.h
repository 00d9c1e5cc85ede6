/* A view of bytes that someone else owns. Pointer arithmetic on untrusted input belongs here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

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

/* These few are inline, so that the length of a literal costs nothing. */
static inline struct span span_of(const char *text)
{
	return (struct span){ text, strlen(text) };
}

/* Both clamp `count` to the span's length. */
static inline struct span span_first(struct span span, size_t count)
{
	return (struct span){ span.data, count < span.length ? count : span.length };
}

static inline struct span span_after(struct span span, size_t count)
{
	count = span_first(span, count).length;
	return count ? (struct span){ span.data + count, span.length - count } : span;
}

static inline bool span_same(struct span a, struct span b)
{
	return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

static inline bool span_is(struct span span, const char *text)
{
	return span_same(span, span_of(text));
}

static inline bool span_starts(struct span span, const char *prefix)
{
	return span_is(span_first(span, strlen(prefix)), prefix);
}

/* Removes spaces and tabs from both ends. */
struct span span_trim(struct span span);

bool span_is_folded(struct span span, const char *text);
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

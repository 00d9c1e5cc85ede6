/* Text for people: made harmless to show, quoted for a shell, and spelled for or read from them. */
#pragma once

#include "runtime/lib/base/buffer.h"

/* The length of the UTF-8 character that starts `text`, or 0 if it is malformed. */
size_t utf8_decode(struct span text, uint32_t *character);
void utf8_append(struct buffer *out, uint32_t character);
bool utf8_valid(struct span text);

/* The value of a hexadecimal digit, or -1. */
int hex_value(char digit);

/* Adds `text` with controls, direction overrides and malformed bytes spelled as \xNN. */
void text_escape(struct buffer *out, struct span text);

/* Adds `word` so that a POSIX shell reads it back as one word. */
void text_quote(struct buffer *out, const char *word);
void text_quote_all(struct buffer *out, const struct strings *words); /* with spaces between */

/* Spells all but letters, digits, "-._~" and `kept` as %XX. */
void text_percent_encode(struct buffer *out, struct span text, const char *kept);

void text_base64(struct buffer *out, struct span data);
bool text_from_base64(struct buffer *out, struct span text); /* lines may be broken */
void text_lower(char *text);
void text_upper(char *text);

/* Finds the candidate that a mistyped word most likely meant. */
struct suggestion {
	const char *typed;
	const char *best; /* NULL if nothing offered was near */
	size_t distance;
};
void suggestion_offer(struct suggestion *suggestion, const char *candidate);

enum { DURATION_MS_MAX = 2000000000 }; /* about 23 days */

/* Reads 90, 90s, 1.5s, 500ms, 30m, 2h or 1d. */
int duration_parse(const char *text, uint64_t *milliseconds, struct error *err);

/* Reads 4096, 512M, 1.5G, 4GB or 4GiB. Every unit is a power of 1024. */
int size_parse(const char *text, uint64_t *bytes, struct error *err);

/* Reads a count of processors, 2, 0.5 or 500m, in thousandths. */
int cores_parse(const char *text, uint64_t *thousandths, struct error *err);

/* Reads a time as records have it, 2026-01-31T12:00:00.000000Z, as Unix time. 0 if it is none. */
uint64_t timestamp_milliseconds(const char *stamp);

struct short_text {
	char text[40];
};
struct short_text duration_text(uint64_t milliseconds);
struct short_text age_text(uint64_t milliseconds);     /* in the largest unit that fits: 42s, 3h */
struct short_text elapsed_text(uint64_t milliseconds); /* rounded: 0.25s, 3m07s, 2h05m */
struct short_text size_text(uint64_t bytes);

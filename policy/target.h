/*
 * The path and query of a request, normalised once. `path` is what the server is sent, and the
 * readings are what a server may take it to mean; rules are matched against every reading.
 */
#pragma once

#include "runtime/lib/base/buffer.h"

enum { TARGET_BYTES_MAX = 32 * 1024 };

/* Servers differ on whether an encoded slash separates segments, and on an encoded backslash. */
enum reading {
	READING_KEPT,
	READING_SLASH_SPLITS = 1 << 0,
	READING_BACKSLASH_SPLITS = 1 << 1,
	READING_COUNT = 1 << 2,
};

struct target {
	const char *path;
	const char *query; /* without its '?'; NULL if there is none */
	const char *readings[READING_COUNT];
};

/* Refuses what servers disagree about; the error says what that was. */
int target_parse(struct arena *arena, struct span text, struct target *target, struct error *err);

/* Decodes a query's key or value as a form does. */
void target_decode_field(struct buffer *out, struct span field);

/* A path without the ;parameters of its segments and without a final slash. */
void target_strip(struct buffer *out, struct span path);

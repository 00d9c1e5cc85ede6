/*
 * The path and query of a request, normalised once. `path` is what the server is sent, and the
 * readings are what a server may take it to mean; rules are matched against every reading.
 */
#pragma once

#include "runtime/base/buffer.h"

enum { TARGET_BYTES_MAX = 32 * 1024 };

/* The readings differ only where the path holds an encoded slash or backslash. */
enum reading {
	READING_KEPT,     /* %2F is part of a segment */
	READING_SPLIT,    /* it separates segments */
	READING_RESOLVED, /* and dot segments that this reveals are resolved */
	READING_COUNT,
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

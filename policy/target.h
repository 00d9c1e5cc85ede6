/*
 * The path and query of a request. The readings are what a server may take the path to mean, and
 * rules are matched against every one.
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
	/* It stands for every path: each deny rule matches it, and of allow rules only the widest.
	 */
	bool is_any;
};

/* Normalises `text`. Refuses what servers disagree about; the error says what that was. */
int target_parse(struct arena *arena, struct span text, struct target *target, struct error *err);

/* Takes `text` as it is, for any path at all. Refuses only what cannot be sent. */
int target_any(struct arena *arena, struct span text, struct target *target, struct error *err);

enum { TARGET_SPELLINGS = 2 };

/*
 * How else a server may read the `path` that target_parse has accepted, if it is sent as it is:
 * with empty segments kept, and with nothing decoded. False if there are too many ways to list.
 */
bool target_spell(struct arena *arena, struct span path, const char *query,
		  struct target spellings[TARGET_SPELLINGS]);

/* Decodes a query's key or value as a form does. */
void target_decode_field(struct buffer *out, struct span field);

/* A path without the ;parameters of its segments and without a final slash. */
void target_strip(struct buffer *out, struct span path);

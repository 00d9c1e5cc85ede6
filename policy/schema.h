/*
 * The sections and keys that a policy may have. A key's row is its shape, its parser and its help.
 */
#pragma once

#include "policy/policy.h"

enum shape {
	SHAPE_ONE,         /* a single value */
	SHAPE_WORDS,       /* a list, split at spaces and commas */
	SHAPE_LINES,       /* a list, one item a line */
	SHAPE_ASSIGNMENTS, /* a list of NAME=VALUE */
};

/* What the loader has to look up on the host for a value. */
enum lookup {
	LOOKUP_NONE,
	LOOKUP_GRANT,
	LOOKUP_MOUNT,
	LOOKUP_MASK,
	LOOKUP_DEVICE,
	LOOKUP_PROGRAM,
	LOOKUP_TOOL,
	LOOKUP_HOME,
	LOOKUP_AUDIT,
	LOOKUP_PEM,
	LOOKUP_SOURCE
};

struct keyword {
	const char *name;
	unsigned value;
};

/* The value being parsed, and where it goes. */
struct parsing {
	struct arena *arena;
	const struct key *key;
	struct entry entry;
	void *field;
	const json_t *stored; /* the entry in its document; NULL while a file is only checked */
};

struct key {
	const char *section, *name;
	enum shape shape;
	int (*parse)(const struct parsing *parsing, struct error *err);
	size_t offset;
	const char *help;
	const struct keyword *keywords; /* ends in a NULL name */
	enum lookup lookup;
};

struct section_kind {
	const char *name;
	bool named; /* written [KIND NAME]; it replaces an inherited section of that name */
};

/* These take names in lower case with underscores. An error suggests what was meant. */
const struct section_kind *schema_find_section(const char *kind, struct error *err);
const struct key *schema_find_key(const char *heading, const char *name, struct error *err);

/* For listing: the key at `index`, or NULL past the last. */
const struct key *schema_key_at(size_t index);

/* Checks one value without keeping it. */
int schema_check(const struct key *key, const char *value, struct error *err);

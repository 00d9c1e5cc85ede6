/*
 * Structs to and from JSON objects, by a table with a row for each member. JSON is for the wire and
 * the disk. Code in between works on the struct, where the compiler catches a misspelt name.
 */
#pragma once

#include <stddef.h>

#include "runtime/lib/base/json.h"

enum member_type {
	MEMBER_TEXT,   /* const char *; NULL is written as "", and what is missing is read as "" */
	MEMBER_NUMBER, /* uint64_t */
	MEMBER_FLAG,   /* bool */
	MEMBER_TEXTS,  /* struct strings, whose items lie in the arena if they were read */
};

struct member {
	const char *key; /* NULL ends a table */
	enum member_type type;
	size_t offset;
	bool is_optional; /* it is not written if it is empty, 0 or false */
};

/* A row for a field whose key is its name: MEMBER(struct usage, NUMBER, cpu_ms). */
/* clang-format off */
#define MEMBER(record, type, field) { #field, MEMBER_##type, offsetof(record, field), false }
#define OPTIONAL_MEMBER(record, type, field) { #field, MEMBER_##type, offsetof(record, field), true }
/* clang-format on */

/* Fills in every member that the table lists. Texts are copied into `arena`. */
void record_read(const struct member *table, const json_t *object, void *record,
		 struct arena *arena);

/* Adds the members to `object`, in the table's order, and returns it. With NULL, makes one. */
json_t *record_write(const struct member *table, const void *record, json_t *object) never_null;

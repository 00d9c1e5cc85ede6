/* From keys to numbers. It keeps only a hash of each key, so that a million entries stay small. */
#pragma once

#include "runtime/lib/base/memory.h"
#include "runtime/lib/base/span.h"

struct hash_map {
	uint64_t *hashes;
	uint32_t *values;
	size_t count, room;
};

/* The bytes of a variable, as a key */
#define KEY_OF(variable) ((struct span){ (const char *)&(variable), sizeof(variable) })

/* Each returns the value that the key had, or 0. */
uint32_t hash_map_get(const struct hash_map *map, struct span key);
uint32_t hash_map_set(struct hash_map *map, struct span key, uint32_t value);

void hash_map_free(struct hash_map *map);

/* From hashes to numbers. It keeps no keys, so that a million entries stay small. */
#pragma once

#include "runtime/lib/base/span.h"

struct map {
	uint64_t *hashes;
	uint32_t *values;
	size_t count, room;
};

/* Starts from a random number, so that a workload cannot make two things collide. */
uint64_t map_hash(uint64_t salt, struct span text);

/* 0 if it has none. */
uint32_t map_get(const struct map *map, uint64_t hash);

/* Returns the value that it had. */
uint32_t map_set(struct map *map, uint64_t hash, uint32_t value);
void map_free(struct map *map);

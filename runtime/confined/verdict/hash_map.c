#include "runtime/confined/verdict/hash_map.h"

#include "runtime/lib/base/memory.h"
#include "runtime/lib/base/random.h"

uint64_t map_hash(uint64_t salt, struct span text)
{
	static uint64_t seed;

	seed = seed ? seed : random_number();

	uint64_t hash = (seed ^ salt) * 0x9e3779b97f4a7c15;
	for (size_t i = 0; i < text.length; i++) {
		hash = (hash ^ (unsigned char)text.data[i]) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	return hash ? hash : 1;
}

static size_t slot_of(const struct map *map, uint64_t hash)
{
	size_t slot = (hash ^ hash >> 32) & (map->room - 1);

	while (map->hashes[slot] && map->hashes[slot] != hash)
		slot = (slot + 1) & (map->room - 1);
	return slot;
}

uint32_t map_get(const struct map *map, uint64_t hash)
{
	return map->room ? map->values[slot_of(map, hash)] : 0;
}

static void grow(struct map *map)
{
	size_t room = map->room ? 2 * map->room : 1024;
	struct map larger = { xcalloc(room, sizeof(uint64_t)), xcalloc(room, sizeof(uint32_t)), 0,
			      room };

	for (size_t i = 0; i < map->room; i++)
		if (map->hashes[i])
			map_set(&larger, map->hashes[i], map->values[i]);
	map_free(map);
	*map = larger;
}

uint32_t map_set(struct map *map, uint64_t hash, uint32_t value)
{
	if (4 * map->count >= 3 * map->room)
		grow(map);

	size_t slot = slot_of(map, hash);
	uint32_t old = map->values[slot];
	map->count += !map->hashes[slot];
	map->hashes[slot] = hash;
	map->values[slot] = value;
	return old;
}

void map_free(struct map *map)
{
	free(map->hashes);
	free(map->values);
	*map = (struct map){ 0 };
}

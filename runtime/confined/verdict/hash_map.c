#include "runtime/confined/verdict/hash_map.h"

#include "runtime/lib/base/random.h"

/* It starts from a random number, so that a workload cannot make two keys collide. */
static uint64_t hash_of(struct span key)
{
	static uint64_t seed;

	seed = seed ? seed : random_number();

	uint64_t hash = seed;
	for (size_t i = 0; i < key.length; i++) {
		hash = (hash ^ (unsigned char)key.data[i]) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	return hash ? hash : 1;
}

static size_t slot_of(const struct hash_map *map, uint64_t hash)
{
	size_t slot = (hash ^ hash >> 32) & (map->room - 1);

	while (map->hashes[slot] && map->hashes[slot] != hash)
		slot = (slot + 1) & (map->room - 1);
	return slot;
}

uint32_t hash_map_get(const struct hash_map *map, struct span key)
{
	return map->room ? map->values[slot_of(map, hash_of(key))] : 0;
}

static uint32_t put(struct hash_map *map, uint64_t hash, uint32_t value)
{
	size_t slot = slot_of(map, hash);
	uint32_t old = map->values[slot];

	map->count += !map->hashes[slot];
	map->hashes[slot] = hash;
	map->values[slot] = value;
	return old;
}

uint32_t hash_map_set(struct hash_map *map, struct span key, uint32_t value)
{
	if (4 * map->count >= 3 * map->room) {
		size_t room = map->room ? 2 * map->room : 1024;
		struct hash_map larger = { xcalloc(room, sizeof(uint64_t)),
					   xcalloc(room, sizeof(uint32_t)), 0, room };

		for (size_t i = 0; i < map->room; i++)
			if (map->hashes[i])
				put(&larger, map->hashes[i], map->values[i]);
		hash_map_free(map);
		*map = larger;
	}
	return put(map, hash_of(key), value);
}

void hash_map_free(struct hash_map *map)
{
	free(map->hashes);
	free(map->values);
}

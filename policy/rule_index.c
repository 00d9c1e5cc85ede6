#include "policy/rule_index.h"

#include <ctype.h>

enum { UNINDEXED_MAX = 4, WORD_BITS = 64 };
enum { ANY_PATH }; /* the hash of a rule that has no segment to go by */

struct rule_key {
	uint64_t hash;
	size_t rule;
};

LIST_TYPE(rule_keys, struct rule_key);

/* FNV-1a, without regard to case. A collision only adds a candidate. */
static uint64_t hash_of(struct span segment)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (size_t i = 0; i < segment.length; i++)
		hash = (hash ^ (unsigned)tolower((unsigned char)segment.data[i])) * 0x100000001b3;
	return hash | 1;
}

static int compare(const void *a, const void *b)
{
	const struct rule_key *first = a, *second = b;

	return (first->hash > second->hash) - (first->hash < second->hash);
}

/* Where the keys with at least this hash begin. */
static size_t first_from(const struct rule_key *keys, size_t count, uint64_t hash)
{
	size_t low = 0;

	while (low < count)
		if (keys[(low + count) / 2].hash < hash)
			low = (low + count) / 2 + 1;
		else
			count = (low + count) / 2;
	return low;
}

/*
 * Steps to the next segment that every match has whole. With parameters or an escape anywhere, a
 * pattern's segments depend on the reading.
 */
static bool next_literal(struct span *rest, struct span *segment)
{
	if (span_until(*rest, ";%") < rest->length)
		return false;
	while (span_next(rest, "/", segment))
		if (!span_has(*segment, '*'))
			return true;
	return false;
}

void rule_index_build(struct arena *arena, struct rules *rules)
{
	auto_arena struct arena scratch = { 0 };
	struct rule_keys all = { 0 };
	struct span segment;

	if (rules->count <= UNINDEXED_MAX)
		return;
	for (size_t i = 0; i < rules->count; i++)
		for (struct span rest = span_of(rules->items[i].pattern.readings[0]);
		     next_literal(&rest, &segment);)
			*list_append(&scratch, &all) = (struct rule_key){ hash_of(segment), i };
	if (all.count == 0)
		return;
	qsort(all.items, all.count, sizeof(*all.items), compare);
	rules->index = arena_alloc(arena, rules->count * sizeof(*rules->index));
	for (size_t i = 0; i < rules->count; i++) {
		size_t fewest = SIZE_MAX;

		rules->index[i] = (struct rule_key){ ANY_PATH, i };
		for (struct span rest = span_of(rules->items[i].pattern.readings[0]);
		     next_literal(&rest, &segment);) {
			uint64_t hash = hash_of(segment);
			size_t uses = first_from(all.items, all.count, hash + 1) -
				      first_from(all.items, all.count, hash);

			rules->index[i].hash = uses < fewest ? hash : rules->index[i].hash;
			fewest = smaller(fewest, uses);
		}
	}
	qsort(rules->index, rules->count, sizeof(*rules->index), compare);
}

/* A rule that is marked already shows that the path repeats this segment. */
static void mark(const struct rules *rules, uint64_t hash, uint64_t *candidates)
{
	for (size_t at = first_from(rules->index, rules->count, hash);
	     at < rules->count && rules->index[at].hash == hash; at++) {
		size_t rule = rules->index[at].rule;
		uint64_t bit = (uint64_t)1 << rule % WORD_BITS;

		if (candidates[rule / WORD_BITS] & bit)
			break;
		candidates[rule / WORD_BITS] |= bit;
	}
}

uint64_t *rule_index_find(const struct rules *rules, struct span bare_path)
{
	if (!rules->index)
		return NULL;

	uint64_t *candidates = xcalloc(rules->count / WORD_BITS + 1, sizeof(*candidates));
	mark(rules, ANY_PATH, candidates);
	for (struct span segment; span_next(&bare_path, "/", &segment);)
		mark(rules, hash_of(segment), candidates);
	return candidates;
}

size_t rule_index_next(const uint64_t *candidates, size_t at, size_t count)
{
	while (candidates && at < count) {
		uint64_t rest = candidates[at / WORD_BITS] >> at % WORD_BITS;

		if (rest)
			return at + (size_t)__builtin_ctzll(rest);
		at += WORD_BITS - at % WORD_BITS;
	}
	return smaller(at, count);
}

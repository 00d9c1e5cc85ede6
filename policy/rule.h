/* One `allow` or `deny` line: methods, a path pattern, and constraints on the query. */
#pragma once

#include "policy/target.h"

struct query_constraint {
	struct span key;
	LIST(struct span) patterns; /* a value has to match one */
};

struct rule {
	uint32_t methods;
	struct target pattern;
	const char *bare[READING_COUNT]; /* the pattern's readings, after target_strip */
	LIST(struct query_constraint) constraints;
	const char *text, *origin;
};

struct rules {
	struct rule *items;
	size_t count;
	struct rule_key *index; /* one for each, or NULL; see rule_index.h */
};

/* Reads "METHODS PATH[?KEY=GLOB&...]". */
int rule_parse(struct arena *arena, const char *text, struct rule *rule, struct error *err);

/* A method as a member of a set of methods. Those that rules cannot name share one bit. */
uint32_t method_bit(const char *method);

enum {
	METHODS_READING = 0x07, /* GET, HEAD, OPTIONS */
	METHODS_WRITING = 0x38, /* POST, PUT, PATCH */
};

/* Where there is doubt, an allow does not match and a deny does. */
bool rule_allows(const struct rule *rule, uint32_t method, const struct target *target,
		 enum reading reading);
bool rule_denies(const struct rule *rule, uint32_t method, const struct target *target,
		 enum reading reading);

/* The first that matches as one of those two, or NULL. */
const struct rule *rules_find(const struct rules *rules, bool denying, uint32_t method,
			      const struct target *target, enum reading reading);

/*
 * What a GraphQL or JSON-RPC request asks for, read from its body. Pure. A body that two servers
 * could read differently yields no calls but a reason, and then passes no rule.
 */
#pragma once

#include "policy/target.h"

enum { CALLS_MAX = 1000, CALL_BODY_BYTES_MAX = 4 << 20 };

struct call {
	const char *kind;    /* the type of operation, or the method */
	const char *subject; /* a root field, or the tool, prompt or resource; may be "" */
	const char *name;    /* of a GraphQL operation; may be "" */
};

struct calls {
	struct call *items;
	size_t count;
	bool understood;
	const char *problem; /* if it is not */
};

/* One `allow_call` or `deny_call` line: KIND [SUBJECT...] [name=NAME], each a glob. */
struct call_rule {
	struct span kind, name;
	LIST(struct span) subjects;
	const char *origin;
};

int call_rule_parse(struct arena *arena, const char *text, struct call_rule *rule,
		    struct error *err);
bool call_rule_matches(const struct call_rule *rule, const struct call *call, bool fold_case);

struct payload {
	struct span content_type, body;
	const char *query; /* of the URL; may be NULL */
};

void calls_from_graphql(struct arena *arena, const struct payload *payload, struct calls *calls);
void calls_from_rpc(struct arena *arena, const struct payload *payload, struct calls *calls);

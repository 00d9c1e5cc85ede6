/*
 * The sandboxes that one MCP connection may use: those that it made, and those that were kept under
 * its agent's label. The first are held by descriptor, so a name that another takes later leads
 * nowhere.
 */
#pragma once

#include "runtime/frontends/mcp/config.h"

enum { HOLDINGS_MAX = 64 };

struct holdings {
	struct holding {
		struct sandbox
			sandbox; /* unfinished for life, so that it is rubbish without the server */
		int owner;       /* the connection whose end has the keeper delete it */
	} items[HOLDINGS_MAX];
	size_t count;
};

/* For a new sandbox that is to outlast the connection. */
int holdings_mark_kept(const struct offer *offer, const struct policy *policy, int folder,
		       struct error *err);

/* Takes the descriptors of a new sandbox, for which holdings_count has shown room. */
void holdings_add(struct holdings *holdings, struct holding holding, bool is_kept);

/* How many sandboxes the connection may use now. */
size_t holdings_count(struct holdings *holdings, const struct offer *offer,
		      const struct store *store);

/* As session_find, with one error for what is not there and what is another's. */
int holdings_find(const struct holdings *holdings, const struct offer *offer,
		  struct session *session, const char *name, struct error *err);

void holdings_delete_all(struct holdings *holdings, struct session *session);

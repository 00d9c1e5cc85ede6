/*
 * The sandboxes that one MCP connection may use: those that it made, and those that were kept under
 * its agent's label. The first are held by a session each, so if another sandbox later takes the
 * name of one, the connection cannot reach it.
 */
#pragma once

#include "runtime/frontends/mcp/config.h"

enum { OWNED_MAX = 64 };

struct owned {
	struct session *sessions[OWNED_MAX];
	size_t count;
};

/* Takes the session of a new sandbox, for which owned_count has shown room. */
void owned_add(struct owned *owned, struct session **session);

/* Returns how many sandboxes the connection may use now. */
int owned_count(struct owned *owned, const struct mcp_config *config, struct session *session,
		struct error *err);

/* As session_find, with one error for what is not there and what is another's. */
int owned_find(const struct owned *owned, const struct mcp_config *config, struct session *session,
	       const char *name, struct error *err);

void owned_delete_all(struct owned *owned, struct session *session);

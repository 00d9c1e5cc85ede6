/*
 * What the operator lets one MCP connection have. It is fixed at the start, and no tool changes
 * it.
 */
#pragma once

#include "runtime/api/session.h"

struct offered_policy {
	const char *name;
	struct policy *policy;
};

struct mcp_config {
	LIST(struct offered_policy) policies; /* the first is the default */
	struct strings folders;               /* real paths */
	const char *agent;
	char *state; /* the real path of the state folder, which is never on offer */
	struct arena arena;
};

/* Takes `policy`. All policies are added before any folder. */
int mcp_config_add_policy(struct mcp_config *config, const char *name, struct policy *policy,
			  struct error *err);
int mcp_config_add_folder(struct mcp_config *config, const char *path, struct error *err);
void mcp_config_free(struct mcp_config *config);

/* With NULL, the default. Returns NULL and sets *err if there is no such one. */
const struct offered_policy *mcp_config_find_policy(const struct mcp_config *config,
						    const char *name, struct error *err);

/*
 * The real path of what is on offer under `policy`, or NULL and one error whether or not it
 * exists.
 */
char *mcp_config_find_path(const struct mcp_config *config, const struct policy *policy,
			   const char *path, struct error *err);

/* False if the real path `folder` may be a linked worktree whose repository is not on offer. */
bool mcp_config_has_repository(const struct mcp_config *config, const struct policy *policy,
			       const char *folder);

/* Adds all that a sandbox of that policy was granted by, to be compared with a later offer. */
void mcp_config_write_terms(const struct mcp_config *config, const struct policy *policy,
			    struct buffer *terms);

/* Adds a sentence or two for the agent. */
void mcp_config_describe(const struct mcp_config *config, struct buffer *text);

/* All the tools: listing them with their schemas, and calling one. */
#pragma once

#include "runtime/frontends/mcp/tool.h"

/* The array of tools/list. */
json_t *catalogue_list(const struct mcp_config *config) never_null;

/* Fills *tool, or returns false. */
bool catalogue_find(const char *name, struct tool *tool);

/* Checks the arguments and runs the tool. Returns a CallToolResult, which also tells of failure. */
json_t *catalogue_call(struct tool_call *call) never_null;
json_t *catalogue_failure(const char *why) never_null;

/* Serves the Model Context Protocol on standard input and output, one message a line. */
#pragma once

#include "runtime/frontends/mcp/config.h"

enum { MCP_LINE_MAX = 16 << 20, MCP_CALLS_MAX = 64 };

/* Returns when the input ends, having deleted the connection's sandboxes. */
void mcp_serve(struct session *session, const struct mcp_config *config);

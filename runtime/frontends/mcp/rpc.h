/*
 * JSON-RPC as the Model Context Protocol has it, in both its eras: with a handshake, up to
 * 2025-11-25, and since 2026-07-28 with the version in each request. Pure: a message comes to a
 * reply, or to work.
 */
#pragma once

#include "runtime/frontends/mcp/catalogue.h"

enum {
	RPC_PARSE_ERROR = -32700,
	RPC_INVALID_REQUEST = -32600,
	RPC_NO_METHOD = -32601,
	RPC_INVALID_PARAMS = -32602,
	RPC_UNSUPPORTED_VERSION = -32022,
};

struct rpc_step {
	enum { RPC_NOTHING, RPC_REPLY, RPC_CALL, RPC_CANCEL } kind;
	json_t *reply;          /* the caller's */
	json_t *id, *arguments; /* in the message */
	struct tool tool;
	bool is_stateless;
};

struct rpc_step rpc_read(const struct mcp_config *config, json_t *message);

/* `id` may be NULL. The first takes `result`. */
json_t *rpc_result(json_t *id, json_t *result, bool is_stateless) never_null;
json_t *rpc_error(json_t *id, int code, const char *format, ...) printf_like(3, 4) never_null;

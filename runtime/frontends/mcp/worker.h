/*
 * Each call of a tool runs in a fork of the server. That makes calls concurrent though the client
 * API blocks, and to cancel one is to kill a client, which every operation survives.
 */
#pragma once

#include "runtime/frontends/mcp/rpc.h"

struct worker {
	pid_t pid;  /* 0 once it has been reaped */
	int socket; /* readable when it has finished */
};

int worker_start(struct worker *worker, struct tool_call *call, struct error *err);

/* Returns its result, and adds a sandbox that it has made to `owned`. */
json_t *worker_finish(struct worker *worker, struct owned *owned) never_null;

/* If it lives on and makes a sandbox, nobody takes that, and it is deleted. */
void worker_abandon(struct worker *worker, bool kills);

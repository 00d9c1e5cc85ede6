/* The near end of a gateway: runs a command on another machine as if it ran here. */
#pragma once

#include "runtime/frontends/remote/request.h"

struct gateway_call {
	const char *url;
	int fds[3];      /* borrowed; -1 for a stream that the command does not get */
	bool takes_keys; /* standard input is a terminal, and each key goes to the command */
	bool raw;        /* pass every escape sequence to the user's terminal */
	bool unattended;
	uint64_t *ignored;         /* unless NULL, what git ignores stays here, and is counted */
	struct progress *progress; /* of the transfers */
	void (*warn)(const char *path, const char *why);
	void (*sent)(void); /* the transfers have gone; may be NULL */

	bool interrupted; /* set if the command died of Ctrl-C at the caller's terminal */
};

/* Completes `request` with what the streams are. Returns the command's exit code, or -1. */
int gateway_call(struct gateway_call *call, struct gateway_request *request, struct error *err);

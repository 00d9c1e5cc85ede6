/*
 * A connect() that is bound outside, and how its socket is recognised when it arrives at a
 * listener.
 */
#pragma once

#include "policy/decide.h"
#include "runtime/host/keeper/keeper.h"

struct knock {
	struct destination to;
	struct address address; /* as the caller gave it */
	int family;             /* of the caller's socket */
	uint32_t command;
};

void knock_put(struct message *message, const struct knock *knock);

/* Both ends of a connection, as the caller's socket sees them */
struct ends {
	struct address from, to;
	uint16_t from_port;
};

/* Connects the caller's socket to `port`, inside. Returns 0 or connect()'s errno. */
int ends_connect(const struct keeper *keeper, int socket, const struct knock *knock, uint16_t port,
		 struct ends *ends);

bool ends_of_accepted(int socket, struct ends *ends);
bool ends_equal(const struct ends *a, const struct ends *b);

/* A connect() that is bound outside, and how to recognise its socket at a listener. */
#pragma once

#include "policy/decide.h"
#include "runtime/host/keeper/net/net.h"

struct connect_request {
	struct destination to;
	struct address address; /* as the caller gave it */
	int family;             /* of the caller's socket */
	uint32_t command;
};

void connect_request_put(struct message *message, const struct connect_request *request);

/* Both ends of a connection, as the caller's socket sees them */
struct endpoints {
	struct address from, to;
	uint16_t from_port;
};

/* Connects the caller's socket to `port`, inside. Returns 0 or connect()'s errno. */
int endpoints_connect(const struct keeper *keeper, int socket,
		      const struct connect_request *request, uint16_t port, struct endpoints *ends);

bool endpoints_of_accepted(int socket, struct endpoints *ends);
bool endpoints_equal(const struct endpoints *a, const struct endpoints *b);

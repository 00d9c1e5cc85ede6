/* A client's or a peer's connection: HTTP/1.1, one request at a time, and its limits in time. */
#pragma once

#include "runtime/frontends/serve/request.h"
#include "runtime/lib/base/acceptor.h"

struct entrance {
	struct server *server;
	request_handler *route; /* gets each request once its head is there */
	bool is_for_peers;
	struct acceptor acceptor;
};

/* Takes the listening socket. */
void entrance_open(struct entrance *entrance, int listener);

/* Takes a connected one. */
void entrance_admit(void *argument, int socket);

/* Call every second: ends those whose time is over, or whose key has been revoked. */
void clients_review(struct server *server);

/* A listening socket that waits, and does not spin, while the process is out of descriptors. */
#pragma once

#include "runtime/lib/base/loop.h"

struct acceptor {
	int listener;
	void (*accepted)(void *owner, int socket); /* takes the socket, which is non-blocking */
	void *owner;
	struct event *readable, *rest;
};

void acceptor_start(struct acceptor *acceptor, struct event_base *loop);

/* Accepts one waiting connection now, ahead of the loop. */
void acceptor_accept(struct acceptor *acceptor);

void acceptor_close(struct acceptor *acceptor);

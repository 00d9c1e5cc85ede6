/*
 * The sandbox's network namespace: loopback and nothing else. Every IPv4 address is routed to it,
 * so a connection that misses the broker can reach only the sandbox itself.
 */
#pragma once

#include "policy/address.h"

struct network_sockets {
	int door;       /* listens; brokered connections arrive here */
	int lobby, raw; /* see keeper/lobby.h */
	int dns;
	int datagrams; /* if it is inspected: gets a copy of every UDP packet */
};

/* The address of the sandbox itself: resolvers skip IPv4 on a host that has only 127.0.0.1. */
struct address network_own_address(struct address first_stand_in);

/* Moves the calling thread into a new namespace, and sets that up. */
int network_set_up(struct address first_stand_in, bool inspected, struct network_sockets *sockets,
		   struct error *err);

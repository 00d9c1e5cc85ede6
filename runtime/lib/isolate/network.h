/*
 * The sandbox's network namespace: loopback and nothing else. Every IPv4 address is routed to it,
 * so a connection that misses the broker can reach only the sandbox itself.
 */
#pragma once

#include "policy/address.h"

struct network_sockets {
	int intercept;    /* see host/keeper/net/intercept.h */
	int pending, raw; /* see host/keeper/net/pending.h */
	int dns;
	int datagrams; /* see host/keeper/net/datagrams.h */
};

/* The address of the sandbox itself: resolvers skip IPv4 on a host that has only 127.0.0.1. */
struct address network_own_address(struct address first_fake_ip);

/* Whether `address` leads to the sandbox itself. */
bool network_is_inside(struct address first_fake_ip, struct address address);

/* Moves the calling thread into a new namespace, and sets that up. */
int network_set_up(struct address first_fake_ip, struct network_sockets *sockets,
		   struct error *err);

/*
 * Lets the group `gid` listen on low ports and ping the sandbox itself, as in a container.
 * `settings` is /proc/sys. A host that will not have it loses only that.
 */
void network_open_up(int settings, struct address first_fake_ip, unsigned gid);

/*
 * Ports of the host that lead to a server in the sandbox. For each connection init makes sockets
 * in its namespace, the keeper connects one to the sandbox's loopback, and egress joins the two.
 */
#pragma once

#include "runtime/host/keeper/net/net.h"

/* MSG_FORWARD. Unless it is detached it lasts as long as `client`, who gets MSG_DONE at its end. */
int forward_start(struct net *net, struct channel *client, struct message *request,
		  struct error *err);
void forward_abandon(struct net *net, const struct channel *client);

/* MSG_VISIT. It is answered once init has. */
int forward_visit(struct net *net, struct channel *client, struct message *request,
		  struct error *err);

/* MSG_UNFORWARD */
int forward_stop(struct net *net, struct message *request, struct error *err);

/* MSG_SOCKETS */
void forward_hear_init(struct net *net, struct message *message);

/* An array of { "sandbox", "address", "port" }. */
json_t *forward_describe(const struct net *net) never_null;

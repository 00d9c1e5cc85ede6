/*
 * Ports of the host that lead to a server in the sandbox. For each connection init makes sockets
 * in its namespace, the keeper connects one to the sandbox's loopback, and egress joins the two.
 */
#pragma once

#include "runtime/host/keeper/control.h"

int forward_start(struct client *client, struct message *request, struct error *err);
int forward_stop(struct client *client, struct message *request, struct error *err);

/* Ends those that were to last as long as the client. */
void forward_abandon(const struct client *client);

/* MSG_SOCKETS */
void forward_hear_init(struct keeper *keeper, struct message *message);

/* An array of { "sandbox", "address", "port" }. */
json_t *forward_describe(const struct keeper *keeper) never_null;

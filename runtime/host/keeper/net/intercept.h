/*
 * The intercept listener, inside the sandbox's network namespace. The broker connects callers' own
 * sockets to it, and the accepted ends go to egress. So no socket of the host's namespace, which
 * could be connected anew to anywhere, ever enters the sandbox.
 */
#pragma once

#include "runtime/host/keeper/net/connect_request.h"

/* Takes the listener. */
void intercept_open(struct net *net, int listener);

/* Connects `socket` to it, and takes the request's programs. Returns 0 or connect()'s errno. */
int intercept_connect(struct net *net, int socket, struct connect_request *request);

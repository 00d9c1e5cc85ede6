/*
 * The door: a listener inside the sandbox's network namespace. The broker connects callers' own
 * sockets to it, and the accepted ends go to egress. So no socket of the host's namespace, which
 * could be connected anew to anywhere, ever enters the sandbox.
 */
#pragma once

#include "runtime/host/keeper/net/connect_request.h"

/* Takes the listener. */
void door_open(struct keeper *keeper, int listener);

/* Connects `socket` to the door. Takes the knock's programs. Returns 0 or connect()'s errno. */
int door_admit(struct keeper *keeper, int socket, struct knock *knock);

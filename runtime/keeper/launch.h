/* Bringing init to life, in two halves so that the keeper can work in between. */
#pragma once

#include "runtime/isolate/grants.h"
#include "runtime/keeper/keeper.h"

/* Call before any signal handler, limit or secret is set up: init is a copy of this process. */
int launch_begin(struct keeper *keeper, const struct host_folders *host, char **argv,
		 int *ret_socket, struct error *err);

/* Waits until init is confined, and opens the network door. Takes the socket. */
int launch_finish(struct keeper *keeper, int socket, struct error *err);

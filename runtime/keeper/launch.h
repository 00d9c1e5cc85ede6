/* Bringing init to life, and opening the sandbox to clients once it is confined. */
#pragma once

#include "runtime/isolate/grants.h"
#include "runtime/keeper/keeper.h"

/* Call before any signal handler, limit or secret is set up: init is a copy of this process. */
int launch_begin(struct keeper *keeper, const struct host_folders *host, char **argv,
		 int *ret_socket, struct error *err);

/* Takes the socket. Orders can be sent at once; init reads them when it is ready. */
void launch_watch(struct keeper *keeper, int socket);

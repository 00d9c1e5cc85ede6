/*
 * How to reach another machine. A transport is a program whose standard input and output lead to
 * "cordon --serve-gateway" there. It is told nothing of the command, so no shell on the way sees an
 * argument or a secret.
 */
#pragma once

#include <sys/types.h>

#include "runtime/lib/base/memory.h"

#define SERVE_GATEWAY "--serve-gateway"
#define GATEWAY_VARIABLE "CORDON_GATEWAY"

struct transport {
	pid_t pid;
	int socket;
};

#define TRANSPORT_CLOSED \
	{                \
		0, -1    \
	}

/* With `unattended`, it fails where it would have asked the user something. */
int transport_open(struct transport *transport, const char *url, bool unattended,
		   struct error *err);
void transport_close(struct transport *transport);
#define auto_transport cleanup_with(transport_close)

/* Each kind turns what follows its scheme into a command line. */
int ssh_command_line(const char *address, bool unattended, struct strings *argv, struct error *err);

/*
 * The control socket: the user's connections, and the requests that come over them. This file hands
 * each request to the part that serves it, and passes on what the parts report.
 */
#pragma once

#include "runtime/host/keeper/exec/command.h"

struct control;

struct parts {
	struct limiter *limiter;
	struct net *net;
	struct commands *commands;
};

/* Makes the parts too. `alive` holds LOCK_ALIVE, until the process ends. */
struct control *control_new(struct keeper *keeper, int alive, struct parts *ret_parts) never_null;

/*
 * Binds the socket, and serves the client that started the keeper, whose socket it takes. If that
 * one is the owner, a throwaway or unfinished sandbox ends with its connection.
 */
int control_listen(struct control *control, int starter, bool is_owner, struct error *err);

/* The sandbox is ready: tells the starter so, and lets others in. */
void control_open(struct control *control);

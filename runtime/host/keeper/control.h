/* The control socket: the user's connections, and the requests that come over them. */
#pragma once

#include "runtime/host/keeper/keeper.h"

struct client {
	struct keeper *keeper;
	struct channel *channel;
	struct command *command; /* the one that it is waiting for */
	bool is_owner;           /* a throwaway or unfinished sandbox ends with this connection */
	unsigned awaited_policy; /* it is answered once egress has this many policies */
	bool attends;            /* it waits for a detached job */
	bool reviews;            /* it works on the sandbox's files, and so renews its lifetime */
	bool amends;             /* it has announced a change of policy that is not taken up yet */
	bool holds, awaits_stillness, awaits_evidence;
	struct message deferred; /* a request that waits for a hold to end */
	LIST_ENTRY(client) link;
};

/* Binds the socket, and serves the client that started the keeper, whose socket it takes. */
int control_listen(struct keeper *keeper, int starter, struct error *err);

/* The sandbox is ready: tells the starter so, and lets others in. */
void control_open(struct keeper *keeper);

/* Answers those who asked for a policy up to this one to be put in force. */
void control_policy_in_force(struct keeper *keeper, unsigned policy);

/* Answers those who asked for a pause or a hold. */
void control_stands_still(struct keeper *keeper);

/* The last hold has ended. */
void control_serve_deferred(struct keeper *keeper);

void client_send_done(struct client *client);

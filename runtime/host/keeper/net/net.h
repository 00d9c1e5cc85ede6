/*
 * The keeper's side of the sandbox's network. broker.h catches each connect(), intercept.h and
 * pending.h lead the connection to egress, and egress_link.h starts that process and hears it.
 * The same handle serves approvals.h, forward.h and, in an inspection, recorder.h.
 */
#pragma once

#include "runtime/host/keeper/limits/limits.h"
#include "runtime/lib/wire/note.h"
#include "runtime/lib/wire/vault.h"

struct net;

struct net_callbacks {
	void (*denied)(void *owner, const struct note *note);
	void (*refused)(void *owner, uint32_t command, int call); /* a system call */
	void (*policy_in_force)(void *owner, unsigned policy);    /* see egress_link_send_policy */
	void (*evidence_ready)(void *owner);                      /* see net_gather_evidence */
};

struct net *net_new(struct keeper *keeper, struct limiter *limiter,
		    const struct net_callbacks *callbacks, void *owner) never_null;

/* Replaces the vaults whose bits are set in `which` by those of the message. */
void net_take_vaults(struct net *net, struct message *message, uint64_t which);

/* Takes the sockets of MSG_READY. */
void net_open(struct net *net, struct message *ready);

/* While the sandbox is paused egress is stopped, and connect() has to wait. */
void net_follow_pause(struct net *net);

/* Calls `evidence_ready` once egress has recorded all that was sent to it. */
int net_gather_evidence(struct net *net, struct error *err);

/* A command has ended: journals what it has done so far. */
void net_catch_up(struct net *net, uint32_t command);

/* The sandbox is stopping: journals what is still open. */
void net_finish(struct net *net);

/* Ends the tracer and egress. */
void net_close(struct net *net);

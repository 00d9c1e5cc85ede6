/*
 * The keeper's link to egress: it starts one at the first use of the network, and another after
 * one has died. In between nothing passes. What egress says is checked like any other input.
 */
#pragma once

#include "runtime/host/keeper/net/net.h"

struct egress_callbacks {
	void (*received)(struct net *net, struct message *message); /* what is not handled here */
	void (*died)(struct net *net);
};

/* Takes the DNS socket. */
void egress_link_open(struct net *net, int dns, const struct egress_callbacks *callbacks);
void egress_link_close(struct net *net);

/* Has egress report the requests and connections that are still open, and end. */
void egress_link_finish(struct net *net);

/* Both are false if no egress is running. The second tries to start one first. */
bool egress_link_send(struct net *net, struct message *message);
bool egress_link_start_and_send(struct net *net, struct message *message);

/* Returns the number under which the policy will be reported in force, or 0 if it already is. */
unsigned egress_link_send_policy(struct net *net);

/* Takes in the notes that egress has already sent. */
void egress_link_catch_up(struct net *net);

/* Stops or continues the process, as the sandbox is paused or not. */
void egress_link_follow_pause(struct net *net);

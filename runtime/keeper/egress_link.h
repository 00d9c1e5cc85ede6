/*
 * The keeper's hold on egress: it starts one at the first use of the network, and another after
 * one has died. In between nothing passes. What egress says is checked like any other input.
 */
#pragma once

#include "policy/decide.h"
#include "runtime/keeper/keeper.h"

/* Takes the DNS socket. */
void egress_link_open(struct keeper *keeper, int dns);
void egress_link_close(struct keeper *keeper);

/* Takes the socket. */
void egress_link_hand_over(struct keeper *keeper, int socket, const struct destination *to,
			   uint32_t command);

/* Returns the number under which the policy will be reported in force, or 0 if it already is. */
unsigned egress_link_send_policy(struct keeper *keeper);

/* Takes in the notes that egress has already sent. */
void egress_link_catch_up(struct keeper *keeper);

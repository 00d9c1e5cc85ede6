/*
 * The keeper's hold on egress: it starts one at the first use of the network, and another after
 * one has died. In between nothing passes. What egress says is checked like any other input.
 */
#pragma once

#include "runtime/host/keeper/keeper.h"

/* Takes the DNS socket. */
void egress_link_open(struct keeper *keeper, int dns);
void egress_link_close(struct keeper *keeper);

/* Sends an order, starting egress if need be. False if it cannot be started. */
bool egress_link_order(struct keeper *keeper, struct message *order);

/* Sends what concerns only an egress that is running. False if none is. */
bool egress_link_tell(struct keeper *keeper, struct message *order);

/* Returns the number under which the policy will be reported in force, or 0 if it already is. */
unsigned egress_link_send_policy(struct keeper *keeper);

/* Takes in the notes that egress has already sent. */
void egress_link_catch_up(struct keeper *keeper);

/* While the sandbox is paused the door is closed: egress is stopped, and connect() has to wait. */
void egress_link_follow_pause(struct keeper *keeper);

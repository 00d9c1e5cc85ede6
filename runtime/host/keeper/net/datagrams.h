/*
 * UDP never leaves a sandbox. Every address is local inside, so the kernel would answer a datagram
 * as if it were the host that it is for; network.c keeps it from that. The keeper gets a copy,
 * journals the denial, and answers in the sandbox's own name, as a firewall does.
 */
#pragma once

#include "runtime/host/keeper/net/net.h"

/* Takes the socket that gets the copies, and borrows one on which it can send any packet. */
void datagrams_open(struct net *net, int copies, int raw);

/* Handles those that are waiting. */
void datagrams_catch_up(struct net *net);

/*
 * Pending connections. A raw TCP connection waits here while egress dials, so that the caller finds
 * a port open, closed or silent just as it is, and a non-blocking connect() returns at once.
 *
 * The caller's socket is connected to a listener whose filter drops its SYN, and a raw socket keeps
 * a copy. When the outcome is known, that copy is sent again so as to pass the filter, or is
 * answered with a reset or an ICMP error, or never. All this stays on the sandbox's own loopback.
 */
#pragma once

#include "runtime/host/keeper/net/connect_request.h"

enum { PENDING_MAX = 4096 };

/* Takes both sockets. */
void pending_open(struct net *net, int listener, int raw);

/* Returns what the caller's connect() should: EINPROGRESS, EINTR if it is to wait, or an error. */
int pending_connect(struct net *net, int socket, const struct connect_request *request);

/* egress has dialled; `cause` is 0 or an errno value. */
void pending_hear_outcome(struct net *net, uint32_t id, int cause);

/* egress has died, so no outcome will come. */
void pending_fail_all(struct net *net);

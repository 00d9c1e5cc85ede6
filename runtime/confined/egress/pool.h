/*
 * Some clients connect anew for each request. An idle TLS connection to an HTTP/1.1 server is kept
 * for a moment after its client has gone, so that the next request need not wait for a handshake.
 * A server may tie a login to a connection, so only the same program in the same command gets it.
 */
#pragma once

#include "runtime/confined/egress/upstream.h"

enum { POOLED_MAX = 64, POOLED_MS = 1000 };

/* Takes the socket and TLS of an upstream that is about to be destroyed, if they can be reused. */
void pool_keep(struct upstream *upstream);

/* Gives a new upstream a kept connection that suits its exchange. False if there is none. */
bool pool_take(struct upstream *upstream);

void pool_clear(struct egress *egress);

/*
 * The connect broker. seccomp stops each connect() and hands it here. One that is bound outside is
 * refused, or the keeper connects its socket to a listener of its own: see intercept.h, pending.h.
 *
 * Every other call simply continues, and may by then name another address. That is safe because
 * the namespace has nowhere to go, and because those listeners drop what the broker did not send.
 *
 * The filter also hands over a few calls that are always refused, so that a hint can name them.
 */
#pragma once

#include "runtime/host/keeper/net/net.h"

/* Takes the seccomp listener of MSG_READY. In an inspection the tracer listens in its place. */
void broker_open(struct net *net, struct message *ready);

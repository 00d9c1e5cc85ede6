/*
 * Raw TCP. The server is dialled while the caller's connect() is still pending, so the caller finds
 * the port as it really is. Then bytes are spliced both ways, and each half closes by itself.
 */
#pragma once

#include "policy/decide.h"
#include "runtime/confined/egress/egress.h"

enum {
	TUNNELS_MAX = 8192,
	TUNNEL_DIAL_MS = 130 * 1000, /* longer than the caller's own kernel tries for */
};

/* Takes the destination's programs. The keeper is told the outcome under `id`. */
void tunnel_dial(struct egress *egress, uint32_t id, struct destination *to, uint32_t command);

/* The caller's connect() has finished, or with a socket of -1 was given up. Takes the socket. */
void tunnel_join(struct egress *egress, uint32_t id, int socket);

/* Relays between two connected sockets, for a forwarded port. Takes both. */
void tunnel_between(struct egress *egress, int inside, int outside);

/* egress is about to end: journals those that are open, or being dialled. */
void tunnels_note_open(struct egress *egress);

/* The policy has changed. */
void tunnels_review(struct egress *egress);

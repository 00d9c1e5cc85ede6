/*
 * One inspected connection from the sandbox, with its exchanges and its connections to the server.
 *
 * Whatever happens to any of its sockets, connection_advance runs each part in turn until none gets
 * any further. The parts only move bytes between queues that have room, and nothing is freed from
 * within a callback.
 */
#pragma once

#include "runtime/egress/exchange.h"
#include "runtime/egress/stream.h"

enum {
	CONNECTIONS_MAX = 4096,
	HEAD_MS = 60 * 1000,      /* for a handshake, or a head that has begun */
	IDLE_MS = 10 * 60 * 1000, /* between requests; one in progress has no limit */
	LINGER_MS =
		30 *
		1000, /* reading what a refused client still sends, so that it hears the answer */
};

/* The side that faces the sandbox, in one version of HTTP. */
struct front {
	bool (*advance)(struct connection *connection);
	void (*close)(struct connection *connection);
};

struct connection {
	struct egress *egress;
	struct destination to;
	uint32_t command;
	struct stream client;
	bool secure;
	enum connection_state {
		CONNECTION_NEW,
		CONNECTION_HANDSHAKING,
		CONNECTION_OPEN,
		CONNECTION_CLOSING, /* once what is queued has been sent */
		CONNECTION_LINGERING,
		CONNECTION_DEAD,
	} state;
	const struct front *front;
	void *front_state;
	TAILQ_HEAD(, exchange) exchanges;
	LIST_HEAD(, upstream) upstreams;
	uint64_t deadline; /* or 0 */
	struct event *resume;
	LIST_ENTRY(connection) link;
};

/* Takes the socket, and the destination's programs. */
void connection_open(struct egress *egress, int socket, struct destination *to, uint32_t command);

/* May free the connection. */
void connection_advance(void *connection);

/* Closes it after `milliseconds`, or with 0 never. */
void connection_expire_in(struct connection *connection, uint64_t milliseconds);

/* Fills in the host, port and program. */
void connection_note(const struct connection *connection, struct note *note);

/* The policy has changed: cuts off whatever it no longer allows. */
void connections_review(struct egress *egress);

/*
 * One intercepted connection from the sandbox, with its exchanges and its connections to the
 * server.
 *
 * Whatever happens to any of its sockets, connection_advance runs each part in turn until none gets
 * any further. The parts only move bytes between queues that have room, and nothing is freed from
 * within a callback. They never call connection.c: they set `state`, or call `wake`.
 */
#pragma once

#include "runtime/confined/egress/exchange.h"
#include "runtime/confined/egress/recorder.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/http/stream.h"

enum {
	CONNECTIONS_MAX = 4096,
	HEAD_MS = 60 * 1000,   /* for a handshake, or a head that has begun */
	LINGER_MS = 30 * 1000, /* reading on from a refused client, so that it gets the answer */
	TLS_HANDSHAKE_BYTE = 0x16, /* the first that a client of TLS sends */
};

/* The side that faces the client in the sandbox, in one version of HTTP. */
struct downstream_protocol {
	void (*open)(struct connection *connection);
	bool (*advance)(struct connection *connection);
	void (*cut)(struct connection *connection, struct exchange *exchange); /* may free it */
	void (*close)(struct connection *connection);
};
extern const struct downstream_protocol downstream_http1, downstream_http2;

struct connection {
	struct egress *egress;
	void (*wake)(void *connection); /* has connection_advance run soon */
	struct destination to;
	uint32_t command;
	struct stream client;
	struct recorder recorder; /* of what the client sends */
	bool secure, is_http2;
	bool serves_once, has_had_request;
	bool host_is_a_guess; /* from a real address, until the SNI or the first Host names it */
	bool is_inference;
	struct destination server; /* the same as `to`, but for inference; it has no programs */
	bool server_is_secure;
	bool server_needs_http1; /* it has said so, over HTTP/2 */
	bool dials_each;         /* a new connection to the server for each exchange at once */
	enum connection_state {
		CONNECTION_PROXY_REQUEST, /* a proxy's client is yet to name its host
					   */
		CONNECTION_NEW,           /* it may or may not be TLS */
		CONNECTION_PLAIN,         /* its version of HTTP is not known yet */
		CONNECTION_HANDSHAKING,
		CONNECTION_HONEYPOT, /* for as long as it is not known to be HTTP */
		CONNECTION_OPEN,     /* it speaks the version of HTTP that `is_http2` gives */
		CONNECTION_CLOSING,  /* once what is queued has been sent */
		CONNECTION_LINGERING,
		CONNECTION_DEAD,
	} state;
	const struct downstream_protocol *protocol;
	void *protocol_state;
	TAILQ_HEAD(, exchange) exchanges;
	LIST_HEAD(, upstream) upstreams;
	struct {
		enum {
			STAGE_LISTENING,
			STAGE_SINK,
			STAGE_COMMANDS,
			STAGE_MESSAGE,
			STAGE_PASSWORD,
			STAGE_STARTTLS
		} stage;
		struct event *silence;
	} honeypot;

	uint64_t deadline; /* or 0 */
	struct event *resume;
	LIST_ENTRY(connection) link;
};

/* Takes the socket, and the destination's programs. A port of 0 means a proxy's client. */
void connection_open(struct egress *egress, int socket, struct destination *to, uint32_t command);

/* The argument is the connection, which this may free. */
void connection_advance(void *argument);

/* egress is about to end: journals the exchanges that are not over. */
void connections_note_open(struct egress *egress);

/* The policy has changed: cuts off whatever it no longer allows. */
void connections_review(struct egress *egress, bool inference_changed);

/* Closes it after `milliseconds`, or with 0 never. No wait is longer than the idle timeout. */
static inline void connection_expire_in(struct connection *connection, uint64_t milliseconds)
{
	uint64_t idle = connection->egress->policy->idle_timeout_ms;

	if (idle > 0 && milliseconds > idle)
		milliseconds = idle;
	connection->deadline = milliseconds ? clock_milliseconds() + milliseconds : 0;
}

/* Between requests. One in progress has no limit. */
static inline void connection_expire_when_idle(struct connection *connection)
{
	connection_expire_in(connection, connection->egress->policy->idle_timeout_ms);
}

/*
 * Upstreams are the connections to a server that are made for one client's connection. They are
 * dialled for an allowed exchange and never before, and shared with no other connection, though
 * pool.h may hand one on. One is reused only if its address suits the section that allowed the next
 * exchange.
 */
#pragma once

#include "runtime/confined/egress/connection.h"

enum { PROBE_MS = 12 * 1000, SILENCE_MS = 25 * 1000 }; /* without a byte, while a response is due */

/* The side that faces the server, in one version of HTTP. */
struct upstream_protocol {
	void (*open)(struct upstream *upstream);
	bool (*has_room)(const struct upstream *upstream, const struct exchange *exchange);
	void (*attach)(struct upstream *upstream, struct exchange *exchange);
	void (*detach)(struct upstream *upstream, struct exchange *exchange);
	bool (*advance)(struct upstream *upstream);
	void (*close)(struct upstream *upstream);
	/* Asks the server for a sign of life, if that can be done now. May be NULL. */
	bool (*probe)(struct upstream *upstream);
};
extern const struct upstream_protocol upstream_http1, upstream_http2;

struct upstream {
	struct connection *connection;
	enum { UPSTREAM_DIALLING, UPSTREAM_HANDSHAKING, UPSTREAM_OPEN, UPSTREAM_DEAD } state;
	struct dial dial;
	struct address_text dialled;
	struct stream server;
	const struct upstream_protocol *protocol;
	void *protocol_state;
	struct exchange *awaited_by; /* until it is open */
	size_t load;                 /* exchanges attached */
	struct event *handshake_timer;
	uint64_t heard_at;      /* when the server was last seen to send */
	uint64_t received_then; /* and how much it had sent in all */
	bool is_probed;         /* and has not answered yet */
	bool is_reused;         /* it has served an exchange before */
	bool is_stale;          /* it was verified under an earlier policy, and gets no more */
	bool has_been_pinged;   /* since its last response */
	LIST_ENTRY(upstream) link;
};

/* Finds a server for each exchange that needs one, and moves all of them along. */
bool upstreams_advance(struct connection *connection);

/* Call every second. Breaks links that have gone silent. True if the connection has work. */
bool upstreams_check_silence(struct connection *connection, uint64_t now);

/*
 * Drops those that are idle or not open yet; the latter's exchanges will dial anew. The others
 * finish what they are doing, and are then dropped.
 */
void upstreams_retire(struct connection *connection);

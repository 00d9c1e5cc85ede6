/*
 * HTTP/2 through nghttp2, for both sides: streams into flows, and flows into streams. nghttp2
 * refuses what RFC 9113 calls malformed. A stream's window opens only as its flow is emptied, so a
 * slow reader holds back its own stream and no other.
 */
#pragma once

#include <nghttp2/nghttp2.h>

#include "runtime/confined/egress/connection.h"

enum { STREAMS_MAX = 1024 }; /* at once, on one connection from the sandbox */

struct http2;

struct http2_role {
	enum side side;
	/* The incoming flow has its head, or with `err` cannot be read. */
	void (*on_head)(struct http2 *http2, struct exchange *exchange, const struct error *err);
	void (*on_close)(struct http2 *http2, struct exchange *exchange, uint32_t code);
};

struct http2 {
	const struct http2_role *role;
	struct connection *connection;
	struct stream *stream;
	nghttp2_session *session;
	bool failed;
};

struct http2 *http2_new(const struct http2_role *role, struct connection *connection,
			struct stream *stream) never_null;
void http2_free(struct http2 *http2);

/* Each returns whether it got anywhere. */
bool http2_receive(struct http2 *http2);
bool http2_send(struct http2 *http2);

/* Starts or resumes the outgoing flow, and opens the window for the incoming one. */
void http2_update(struct http2 *http2, struct exchange *exchange);

/* Parts the exchange from its stream, and resets that with `code` if it is still open. */
void http2_abandon(struct http2 *http2, struct exchange *exchange, uint32_t code);

/* Nothing more can be said on it. */
bool http2_is_over(const struct http2 *http2);

/*
 * A socket, with or without TLS, and its two queues. Nothing here calls back with data: the owner
 * is woken, and then reads and writes as much as it has room for. That is all there is to
 * back-pressure. An empty queue holds no memory.
 */
#pragma once

#include <openssl/ssl.h>

#include "runtime/lib/base/buffer.h"
#include "runtime/lib/base/loop.h"
#include "runtime/lib/wire/traffic.h"

enum { STREAM_QUEUE_BYTES = 64 * 1024 }; /* an owner adds no more to a queue that holds this much */

struct stream {
	int socket;
	SSL *ssl;
	struct buffer in, out;
	uint64_t received;                          /* in all */
	struct traffic *traffic;                    /* set by the owner of one that leads outside */
	void (*saw)(void *owner, struct span data); /* what is read; may be NULL */
	bool readable, writable;                    /* as far as is known */
	bool ended;                                 /* nothing more will arrive */
	bool broken;                                /* and that was no orderly end */
	bool write_closed;                          /* nothing more can be sent */
	const char *failure;
	int tls_reason; /* OpenSSL's SSL_R_ code, if TLS failed and not the socket beneath it */
	struct event *input, *room;
	void (*wake)(void *owner);
	void *owner;
};

/* Takes the socket. */
void stream_open(struct stream *stream, struct event_base *loop, int socket, void (*wake)(void *),
		 void *owner);
void stream_close(struct stream *stream);

/* The first byte to arrive, left in place; -1 if there is none yet. */
int stream_peek(struct stream *stream);

/* Takes `ssl`, which may be NULL after a failure. */
void stream_secure(struct stream *stream, SSL *ssl);

/* True once the handshake is over; if it failed, the stream is broken. */
bool stream_handshake(struct stream *stream);

/* Each returns whether anything changed. */
bool stream_read(struct stream *stream);
bool stream_write(struct stream *stream);

/* Whether it is open both ways, and holds nothing that is unread or unsent. */
bool stream_is_idle(const struct stream *stream);

/* Gives it up, as if it had been reset. */
void stream_break(struct stream *stream, const char *why);

/* Whether a peer on this machine, which has ended its sending, has closed its socket altogether. */
bool stream_peer_has_gone(struct stream *stream);

/* Both end the sending half. After the second, what arrives is read without being decrypted. */
void stream_shut(struct stream *stream);
void stream_finish(struct stream *stream);

static inline bool stream_has_room(const struct stream *stream)
{
	return buffer_length(&stream->out) < STREAM_QUEUE_BYTES;
}

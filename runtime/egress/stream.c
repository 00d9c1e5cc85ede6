#include "runtime/egress/stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <string.h>
#include <sys/socket.h>

#include "runtime/base/fd.h"

enum { READ_BYTES = 16 * 1024 }; /* a TLS record */

static void on_event(int socket, short what, void *argument)
{
	struct stream *stream = argument;

	stream->readable |= (what & EV_READ) != 0;
	stream->writable |= (what & EV_WRITE) != 0;
	stream->wake(stream->owner);
}

void stream_open(struct stream *stream, struct event_base *loop, int socket, void (*wake)(void *),
		 void *owner)
{
	*stream = (struct stream){ socket, .readable = true, .writable = true, .wake = wake,
				   .owner = owner };
	setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	stream->event = event_watch(loop, socket, EV_READ | EV_WRITE | EV_ET, on_event, stream);
}

void stream_close(struct stream *stream)
{
	if (!stream->event)
		return;
	event_drop(&stream->event);
	SSL_free(take_pointer(&stream->ssl));
	close_fd(&stream->socket);
	buffer_free(&stream->in);
	buffer_free(&stream->out);
}

enum outcome { WOULD_BLOCK = -1, FAILED = -2 }; /* beside a count, of which 0 is the end */

static ssize_t plain_outcome(struct stream *stream, ssize_t result)
{
	if (result >= 0 || errno == EAGAIN)
		return result;
	stream->failure = strerrordesc_np(errno);
	return FAILED;
}

static ssize_t secure_outcome(struct stream *stream, int result)
{
	int cause = errno, kind = result > 0 ? SSL_ERROR_NONE : SSL_get_error(stream->ssl, result);

	if (kind == SSL_ERROR_NONE || kind == SSL_ERROR_ZERO_RETURN)
		return kind == SSL_ERROR_NONE ? result : 0;
	if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
		return WOULD_BLOCK;
	stream->failure = kind == SSL_ERROR_SYSCALL ? strerrordesc_np(cause) :
						      ERR_reason_error_string(ERR_peek_error());
	ERR_clear_error();
	return FAILED;
}

static void note_end(struct stream *stream, ssize_t outcome)
{
	stream->ended = true;
	stream->broken = outcome == FAILED;
	if (!stream->failure)
		stream->failure = "the connection was closed";
}

int stream_peek(struct stream *stream)
{
	unsigned char byte;
	ssize_t got = plain_outcome(stream, recv(stream->socket, &byte, 1, MSG_PEEK));

	if (got == 0 || got == FAILED)
		note_end(stream, got);
	return got == 1 ? byte : -1;
}

void stream_secure(struct stream *stream, SSL *ssl)
{
	stream->ssl = ssl;
	if (!ssl || !SSL_set_fd(ssl, stream->socket)) {
		ERR_clear_error();
		stream->failure = "TLS could not be set up";
		note_end(stream, FAILED);
	}
}

bool stream_handshake(struct stream *stream)
{
	if (stream->broken)
		return true;

	ssize_t outcome = secure_outcome(stream, SSL_do_handshake(stream->ssl));
	if (outcome == 0 || outcome == FAILED)
		note_end(stream, FAILED);
	return outcome != WOULD_BLOCK;
}

bool stream_read(struct stream *stream)
{
	size_t total = 0;

	while (stream->readable && !stream->ended && total < STREAM_QUEUE_BYTES) {
		size_t room =
			stream->ssl || total == 0 ? READ_BYTES : STREAM_QUEUE_BYTES - READ_BYTES;
		char *into = buffer_reserve(&stream->in, room);
		ssize_t got =
			stream->ssl ?
				secure_outcome(stream, SSL_read(stream->ssl, into, (int)room)) :
				plain_outcome(stream, recv(stream->socket, into, room, 0));

		if (got == WOULD_BLOCK) {
			/* TLS may be waiting to write, and then the next event need not say
			 * "readable". */
			stream->readable = stream->ssl && SSL_want_write(stream->ssl);
			break;
		}
		if (got <= 0) {
			note_end(stream, got);
			return true;
		}
		buffer_commit(&stream->in, (size_t)got);
		total += (size_t)got;
	}
	buffer_release_if_empty(&stream->in);
	return total > 0;
}

bool stream_write(struct stream *stream)
{
	size_t before = buffer_length(&stream->out);

	while (stream->writable && !stream->deaf && buffer_length(&stream->out) > 0) {
		struct span data = buffer_span(&stream->out);
		ssize_t sent = stream->ssl ?
				       secure_outcome(stream, SSL_write(stream->ssl, data.data,
									(int)data.length)) :
				       plain_outcome(stream, send(stream->socket, data.data,
								  data.length, 0));

		if (sent > 0)
			buffer_consume(&stream->out, (size_t)sent);
		else if (sent == WOULD_BLOCK)
			stream->writable = false;
		else
			stream->deaf = true;
	}
	if (stream->deaf)
		buffer_truncate(&stream->out, 0);
	buffer_release_if_empty(&stream->out);
	return buffer_length(&stream->out) != before;
}

void stream_shut(struct stream *stream)
{
	if (stream->ssl && !stream->broken && !stream->deaf)
		SSL_shutdown(stream->ssl);
	ERR_clear_error();
	shutdown(stream->socket, SHUT_WR);
	stream->deaf = true;
}

void stream_finish(struct stream *stream)
{
	stream_shut(stream);
	SSL_free(take_pointer(&stream->ssl));
}

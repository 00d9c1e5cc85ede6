#include "runtime/lib/http/stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <string.h>
#include <sys/socket.h>

#include "runtime/lib/base/fd.h"

enum { READ_BYTES = 16 * 1024 }; /* a TLS record */

/* If the owner has not read since the last event it has no room, and will read when it has. */
static void on_input(int socket, short what, void *argument)
{
	struct stream *stream = argument;

	if (stream->readable)
		event_del(stream->input);
	stream->readable = true;
	stream->wake(stream->owner);
}

static void on_room(int socket, short what, void *argument)
{
	struct stream *stream = argument;

	stream->writable = true;
	stream->wake(stream->owner);
}

static void await_room(struct stream *stream)
{
	stream->writable = false;
	event_add(stream->room, NULL);
}

/* TLS may have to write before it can read on. */
static void await_input(struct stream *stream)
{
	if (stream->ssl && SSL_want_write(stream->ssl))
		await_room(stream);
	else
		stream->readable = false;
	event_add(stream->input, NULL);
}

void stream_open(struct stream *stream, struct event_base *loop, int socket, void (*wake)(void *),
		 void *owner)
{
	*stream = (struct stream){ socket, .readable = true, .writable = true, .wake = wake,
				   .owner = owner };
	setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	stream->input = event_watch(loop, socket, EV_READ, on_input, stream);
	stream->room = must(event_new(loop, socket, EV_WRITE, on_room, stream));
}

void stream_close(struct stream *stream)
{
	if (!stream->input)
		return;
	event_drop(&stream->input);
	event_drop(&stream->room);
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
	if (kind == SSL_ERROR_SSL)
		stream->tls_reason = ERR_GET_REASON(ERR_peek_error());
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
	if (got == WOULD_BLOCK)
		await_input(stream);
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
	if (outcome == WOULD_BLOCK)
		await_input(stream);
	else
		stream->readable = true; /* data may have come in with the handshake */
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
			await_input(stream);
			break;
		}
		if (got <= 0) {
			note_end(stream, got);
			return true;
		}
		buffer_commit(&stream->in, (size_t)got);
		total += (size_t)got;
		/* That was most likely all. Leaving it to the loop saves a system call. */
		if ((size_t)got < room / 2 && !(stream->ssl && SSL_has_pending(stream->ssl))) {
			await_input(stream);
			break;
		}
	}
	buffer_release_if_empty(&stream->in);
	stream->received += total;
	if (stream->traffic)
		stream->traffic->in += total;
	if (stream->saw)
		stream->saw(stream->owner, span_after(buffer_span(&stream->in),
						      buffer_length(&stream->in) - total));
	return total > 0;
}

bool stream_write(struct stream *stream)
{
	size_t before = buffer_length(&stream->out);

	while (stream->writable && !stream->write_closed && buffer_length(&stream->out) > 0) {
		struct span data = buffer_span(&stream->out);
		ssize_t sent = stream->ssl ?
				       secure_outcome(stream, SSL_write(stream->ssl, data.data,
									(int)data.length)) :
				       plain_outcome(stream, send(stream->socket, data.data,
								  data.length, 0));

		if (sent > 0)
			buffer_consume(&stream->out, (size_t)sent);
		else if (sent == WOULD_BLOCK)
			await_room(stream);
		else
			stream->write_closed = true;
	}
	if (stream->traffic)
		stream->traffic->out += before - buffer_length(&stream->out);
	if (stream->write_closed)
		buffer_truncate(&stream->out, 0);
	buffer_release_if_empty(&stream->out);
	return buffer_length(&stream->out) != before;
}

bool stream_is_idle(const struct stream *stream)
{
	return !stream->ended && !stream->write_closed &&
	       buffer_length(&stream->in) + buffer_length(&stream->out) == 0 &&
	       !(stream->ssl && SSL_has_pending(stream->ssl));
}

void stream_break(struct stream *stream, const char *why)
{
	stream->failure = why;
	note_end(stream, FAILED);
}

/* An urgent byte is kept out of what the peer reads, but a socket that is closed resets at it. */
bool stream_peer_has_gone(struct stream *stream)
{
	int cause = 0;
	socklen_t length = sizeof(cause);

	if (send(stream->socket, "", 1, MSG_OOB) < 0)
		return errno == EPIPE || errno == ECONNRESET;
	return getsockopt(stream->socket, SOL_SOCKET, SO_ERROR, &cause, &length) == 0 && cause != 0;
}

void stream_shut(struct stream *stream)
{
	if (stream->ssl && !stream->broken && !stream->write_closed)
		SSL_shutdown(stream->ssl);
	ERR_clear_error();
	shutdown(stream->socket, SHUT_WR);
	stream->write_closed = true;
}

void stream_finish(struct stream *stream)
{
	stream_shut(stream);
	SSL_free(take_pointer(&stream->ssl));
}

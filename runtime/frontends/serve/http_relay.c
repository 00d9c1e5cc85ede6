#include "runtime/frontends/serve/http_relay.h"

#include "runtime/lib/base/fd.h"
#include "runtime/lib/http/http1.h"
#include "runtime/lib/http/stream.h"

struct http_relay {
	struct relay relay;
	struct stream far;
	struct http1_reader reader;
	struct http1_writer writer;
	bool is_shaking_hands;
};

static int read_reply(struct http_relay *relay, struct request *request, struct error *err)
{
	struct flow *out = &request->out;
	int result = http1_read(&relay->reader,
				span_is(request->in.method, "HEAD") ? HTTP1_RESPONSE_TO_HEAD :
								      HTTP1_RESPONSE,
				&relay->far.in, out, err);

	if (result < 0 || !out->has_head || out->status >= 200 || out->raw)
		return result;
	if (out->status != 101) {
		flow_reset(out);
		return 1;
	}
	if (request->in.upgrade.length == 0 || !request->in.finished)
		return fail(err, ERR_INVALID, "it switches to a protocol that was not asked for");
	flow_become_raw(&request->in);
	flow_become_raw(out);
	relay->reader.until_close = true;
	return 1;
}

static bool take_reply(struct http_relay *relay, struct request *request)
{
	struct stream *far = &relay->far;
	bool progress = buffer_length(&far->in) < HEAD_BYTES_MAX && stream_read(far);
	struct error err;
	int result = read_reply(relay, request, &err);

	if (result == 0 && far->ended && !request->out.ended)
		result = request->out.has_head && relay->reader.until_close && !far->broken ?
				 flow_end(&request->out, &err) + 1 :
				 fail(&err, ERR_UNAVAILABLE, "%s", far->failure);
	if (result < 0)
		request_refuse(request, 502, "the far side's reply is not whole (%s); try again",
			       err.text);
	return progress || result != 0;
}

static bool advance(struct relay *base, struct request *request)
{
	struct http_relay *relay = (struct http_relay *)base;
	struct stream *far = &relay->far;

	if (relay->is_shaking_hands && (relay->is_shaking_hands = !stream_handshake(far)))
		return false;

	bool progress = stream_has_room(far) && !far->broken &&
			http1_write(&relay->writer, &request->in, &far->out);
	progress |= stream_write(far);
	if (request->in.raw && request->in.finished && !far->write_closed &&
	    buffer_length(&far->out) == 0)
		stream_shut(far);
	return (flow_has_room(&request->out) && take_reply(relay, request)) || progress;
}

static void end(struct relay *base)
{
	struct http_relay *relay = (struct http_relay *)base;

	stream_close(&relay->far);
	http1_reader_free(&relay->reader);
	free(relay);
}

void http_relay_begin(struct request *request, int socket, SSL_CTX *tls)
{
	struct http_relay *relay = xmalloc(sizeof(*relay));

	*relay = (struct http_relay){ { advance, end },
				      .writer = { .can_chunk = true, .closing = true },
				      .is_shaking_hands = tls };
	if (!span_is_folded(request->in.upgrade, "websocket"))
		request->in.upgrade = span_of("");
	fd_set_nonblocking(socket);
	stream_open(&relay->far, request->server->loop, socket, request_wake, request);
	if (tls)
		stream_secure(&relay->far, SSL_new(tls));
	if (relay->far.ssl) {
		/* No root is trusted, so a peer that offers a certificate for the shared key is
		 * refused. */
		SSL_set_verify(relay->far.ssl, SSL_VERIFY_PEER, NULL);
		SSL_set_connect_state(relay->far.ssl);
	}
	request->relay = &relay->relay;
	request->wants_body = true;
	request_wake(request);
}

/* Speaks HTTP/1.1 to a server: one exchange at a time, and never a request ahead of its turn. */
#include <string.h>

#include "runtime/confined/egress/upstream.h"
#include "runtime/confined/egress/upstream_proxy.h"
#include "runtime/lib/http/http1.h"

struct http1_state {
	struct http1_reader reader;
	struct http1_writer writer;
	struct exchange *exchange;
	char *proxy_fields;
	bool replied; /* it has said something to this exchange */
};

static bool has_room(const struct upstream *upstream, const struct exchange *exchange)
{
	return upstream->load == 0;
}

static void attach(struct upstream *upstream, struct exchange *exchange)
{
	struct http1_state *http1 = upstream->protocol_state;

	http1->exchange = exchange;
	http1->replied = false;
	/* A proxy's error page may quote the request. */
	if (http1->proxy_fields && *http1->proxy_fields) {
		const char *token = strrchr(http1->proxy_fields, ' ') + 1;
		auto_free char *credentials =
			span_dup(span_first(span_of(token), strcspn(token, "\r")));

		mask_add(&exchange->mask, credentials);
		exchange_mask_response(exchange);
	}
	http1->writer =
		(struct http1_writer){ .can_chunk = true, .proxy_fields = http1->proxy_fields };
}

/* Unless both messages were whole, the two ends no longer agree on where the next one starts. */
static void detach(struct upstream *upstream, struct exchange *exchange)
{
	struct http1_state *http1 = upstream->protocol_state;

	if (!exchange->request.finished || !exchange->response.ended || !http1->reader.keep_alive)
		upstream->state = UPSTREAM_DEAD;
	http1->exchange = NULL;
	upstream->is_reused = true;
}

static int read_response(struct upstream *upstream, struct http1_state *http1, struct error *err)
{
	struct exchange *exchange = http1->exchange;
	struct flow *response = &exchange->response;
	bool to_head = span_is(exchange->request.method, "HEAD");

	http1->replied |= buffer_length(&upstream->server.in) > 0;

	int result = http1_read(&http1->reader, to_head ? HTTP1_RESPONSE_TO_HEAD : HTTP1_RESPONSE,
				&upstream->server.in, response, err);
	if (result < 0 || !response->has_head || response->status >= 200 || response->raw)
		return result;
	if (response->status != 101) {
		exchange->may_continue |= response->status == 100;
		flow_reset(response);
		return 1;
	}
	if (!exchange->judged.is_websocket || !span_is_folded(response->upgrade, "websocket"))
		return fail(err, ERR_INVALID, "it switches to a protocol that was not asked for");
	flow_become_raw(&exchange->request);
	flow_become_raw(response);
	http1->reader.until_close = true;
	http1->reader.keep_alive = false;
	return 1;
}

static void handle_end(struct upstream *upstream, struct http1_state *http1)
{
	struct exchange *exchange = http1->exchange;
	struct error err;

	upstream->state = UPSTREAM_DEAD;
	if (exchange->response.has_head && http1->reader.until_close && !upstream->server.broken &&
	    flow_end(&exchange->response, &err) == 0) {
		exchange_finish(exchange);
	} else if (!upstream->is_reused || http1->replied || !exchange_is_idempotent(exchange) ||
		   !exchange_retry(exchange)) {
		/* Otherwise it closed an idle connection just as the request went out. */
		error_set(&err, ERR_UNAVAILABLE, "the server did not finish its response: %s",
			  upstream->server.failure);
		exchange_fail(exchange, err.text);
	}
}

static bool advance(struct upstream *upstream)
{
	struct http1_state *http1 = upstream->protocol_state;
	struct exchange *exchange = http1->exchange;
	struct stream *server = &upstream->server;
	bool progress = false;

	if (exchange && stream_has_room(server))
		progress |= http1_write(&http1->writer, &exchange->request, &server->out);
	progress |= stream_write(server);
	if (exchange && exchange->request.raw && exchange->request.finished &&
	    !server->write_closed && buffer_length(&server->out) == 0)
		stream_shut(server);
	if (exchange && !flow_has_room(&exchange->response))
		return progress;
	if (buffer_length(&server->in) < HEAD_BYTES_MAX)
		progress |= stream_read(server);
	if (!exchange) {
		/* Whatever it sends unasked would be taken for the next response. */
		if (server->ended || buffer_length(&server->in) > 0)
			upstream->state = UPSTREAM_DEAD;
		return progress;
	}
	if (buffer_length(&server->in) == 0 && !exchange->response.has_head && !server->ended)
		return progress;

	struct error err;
	int result = read_response(upstream, http1, &err);
	if (result < 0) {
		error_place(&err, "the server's response is refused");
		upstream->state = UPSTREAM_DEAD;
		exchange_fail(exchange, err.text);
	} else if (exchange->response.ended) {
		/* A server may answer first and read the body afterwards. */
		if (exchange->request.finished || server->ended || !http1->reader.keep_alive ||
		    exchange->response.status >= 300 || buffer_length(&server->in) > 0)
			exchange_finish(exchange);
	} else if (result == 0 && server->ended) {
		handle_end(upstream, http1);
	}
	return progress || result != 0 || !http1->exchange;
}

static void end(struct upstream *upstream)
{
	struct http1_state *http1 = upstream->protocol_state;

	http1_reader_free(&http1->reader);
	free(http1->proxy_fields);
	free(http1);
}

static void begin(struct upstream *upstream)
{
	struct http1_state *http1 = upstream->protocol_state = xcalloc(1, sizeof(*http1));

	if (upstream->dial.through_proxy && upstream->dial.proxy_forwards)
		http1->proxy_fields = proxy_authorization(upstream->connection->egress);
}

const struct upstream_protocol upstream_http1 = { begin, has_room, attach, detach, advance, end };

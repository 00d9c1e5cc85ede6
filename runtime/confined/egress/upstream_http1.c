/* Speaks HTTP/1.1 to a server: one exchange at a time, and never a request ahead of its turn. */
#include <string.h>

#include "runtime/confined/egress/upstream_proxy.h"
#include "runtime/confined/egress/upstream.h"
#include "runtime/lib/http/http1.h"

struct back_http1 {
	struct http1_reader reader;
	struct http1_writer writer;
	struct exchange *exchange;
	char *proxy_fields;
	bool reused, heard; /* it has served before; it has said something to this exchange */
};

static bool has_room(const struct upstream *upstream, const struct exchange *exchange)
{
	return upstream->load == 0;
}

static void attach(struct upstream *upstream, struct exchange *exchange)
{
	struct back_http1 *back = upstream->back_state;

	back->exchange = exchange;
	back->heard = false;
	/* A proxy's error page may quote the request. */
	if (back->proxy_fields && *back->proxy_fields) {
		const char *token = strrchr(back->proxy_fields, ' ') + 1;
		auto_free char *credentials =
			span_dup(span_first(span_of(token), strcspn(token, "\r")));

		mask_add(&exchange->mask, credentials);
		exchange_mask_response(exchange);
	}
	back->writer =
		(struct http1_writer){ .can_chunk = true, .proxy_fields = back->proxy_fields };
}

/* Unless both messages were whole, the two ends no longer agree on where the next one starts. */
static void detach(struct upstream *upstream, struct exchange *exchange)
{
	struct back_http1 *back = upstream->back_state;

	if (!exchange->request.finished || !exchange->response.ended || !back->reader.keep_alive)
		upstream->state = UPSTREAM_DEAD;
	back->exchange = NULL;
	back->reused = true;
}

static int read_response(struct upstream *upstream, struct back_http1 *back, struct error *err)
{
	struct exchange *exchange = back->exchange;
	struct flow *response = &exchange->response;
	bool to_head = span_is(exchange->request.method, "HEAD");

	back->heard |= buffer_length(&upstream->server.in) > 0;

	int result = http1_read(&back->reader, to_head ? HTTP1_RESPONSE_TO_HEAD : HTTP1_RESPONSE,
				&upstream->server.in, response, err);
	if (result < 0 || !response->has_head || response->status >= 200 || response->raw)
		return result;
	if (response->status != 101) {
		exchange->may_continue |= response->status == 100;
		flow_reset(response);
		return 1;
	}
	if (!exchange->judged.is_websocket || !span_is_folded(response->upgrade, "websocket"))
		return fail(err, 0, "it switches to a protocol that was not asked for");
	flow_become_raw(&exchange->request);
	flow_become_raw(response);
	back->reader.until_close = true;
	back->reader.keep_alive = false;
	return 1;
}

/* RFC 9110 9.2.2: a proxy may send no other request twice. */
static bool is_idempotent(const struct request *request)
{
	static const char *const methods[] = { "GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE" };

	for (size_t i = 0; i < COUNT(methods); i++)
		if (strcmp(request->method, methods[i]) == 0)
			return request->overrides.count == 0;
	return false;
}

static void handle_end(struct upstream *upstream, struct back_http1 *back)
{
	struct exchange *exchange = back->exchange;
	struct error err;

	upstream->state = UPSTREAM_DEAD;
	if (exchange->response.has_head && back->reader.until_close && !upstream->server.broken &&
	    flow_end(&exchange->response, &err) == 0) {
		exchange_finish(exchange);
	} else if (!back->reused || back->heard || !is_idempotent(&exchange->judged) ||
		   !exchange_retry(exchange)) {
		/* Otherwise it closed an idle connection just as the request went out. */
		error_set(&err, 0, "the server did not finish its response: %s",
			  upstream->server.failure);
		exchange_fail(exchange, err.text);
	}
}

static bool advance(struct upstream *upstream)
{
	struct back_http1 *back = upstream->back_state;
	struct exchange *exchange = back->exchange;
	struct stream *server = &upstream->server;
	bool progress = false;

	if (exchange && stream_has_room(server))
		progress |= http1_write(&back->writer, &exchange->request, &server->out);
	progress |= stream_write(server);
	if (exchange && exchange->request.raw && exchange->request.finished && !server->deaf &&
	    buffer_length(&server->out) == 0)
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
	int result = read_response(upstream, back, &err);
	if (result < 0) {
		error_place(&err, "the server's response is refused");
		upstream->state = UPSTREAM_DEAD;
		exchange_fail(exchange, err.text);
	} else if (exchange->response.ended) {
		/* A server may answer first and read the body afterwards. */
		if (exchange->request.finished || server->ended || !back->reader.keep_alive ||
		    exchange->response.status >= 300 || buffer_length(&server->in) > 0)
			exchange_finish(exchange);
	} else if (result == 0 && server->ended) {
		handle_end(upstream, back);
	}
	return progress || result != 0 || !back->exchange;
}

static void close_back(struct upstream *upstream)
{
	struct back_http1 *back = upstream->back_state;

	http1_reader_free(&back->reader);
	free(back->proxy_fields);
	free(back);
}

static void open_back(struct upstream *upstream)
{
	struct back_http1 *back = upstream->back_state = xcalloc(1, sizeof(*back));

	if (upstream->dial.through_proxy && upstream->dial.proxy_forwards)
		back->proxy_fields = proxy_authorization(upstream->connection->egress);
}

const struct back back_http1 = { open_back, has_room, attach, detach, advance, close_back };

/* Serves a client that speaks HTTP/2: each stream is an exchange, judged by itself. */
#include "runtime/confined/egress/http2.h"

static void on_request(struct http2 *http2, struct exchange *exchange, const struct error *err)
{
	connection_expire_in(http2->connection, 0);
	if (err)
		exchange_refuse_malformed(exchange, err);
	else
		exchange_judge(exchange);
}

static void on_closed(struct http2 *http2, struct exchange *exchange, uint32_t code)
{
	struct error err = { .text = "the request is malformed under RFC 9113" };

	if (code == NGHTTP2_PROTOCOL_ERROR && !exchange->noted)
		exchange_refuse_malformed(exchange, &err);
	exchange_free(exchange);
}

static void update(struct http2 *http2, struct exchange *exchange)
{
	static const nghttp2_nv go_on = { (uint8_t *)":status", (uint8_t *)"100", 7, 3 };
	const struct flow *response = &exchange->response;

	if (response->broken && buffer_length(&response->body) == 0) {
		http2_abandon(http2, exchange, NGHTTP2_INTERNAL_ERROR);
		exchange_free(exchange);
		return;
	}
	if (exchange->may_continue && !response->head_sent)
		nghttp2_submit_headers(http2->session, NGHTTP2_FLAG_NONE,
				       exchange->http2[SIDE_CLIENT].id, NULL, &go_on, 1, NULL);
	exchange->may_continue = false;
	http2_update(http2, exchange);
}

static bool advance(struct connection *connection)
{
	struct http2 *http2 = connection->protocol_state;
	bool progress = http2_receive(http2);

	for (struct exchange *exchange = TAILQ_FIRST(&connection->exchanges), *next; exchange;
	     exchange = next) {
		next = TAILQ_NEXT(exchange, link);
		update(http2, exchange);
	}
	progress |= http2_send(http2);
	if (http2_is_over(http2))
		connection->state = CONNECTION_CLOSING;
	else if (TAILQ_EMPTY(&connection->exchanges) && connection->deadline == 0)
		connection_expire_when_idle(connection);
	return progress;
}

static void cut(struct connection *connection, struct exchange *exchange)
{
	http2_abandon(connection->protocol_state, exchange, NGHTTP2_CANCEL);
	exchange_free(exchange);
}

static void end(struct connection *connection)
{
	for (struct exchange *exchange = TAILQ_FIRST(&connection->exchanges), *next; exchange;
	     exchange = next) {
		next = TAILQ_NEXT(exchange, link);
		cut(connection, exchange);
	}
	http2_free(connection->protocol_state);
}

static void begin(struct connection *connection)
{
	static const struct http2_role role = { SIDE_CLIENT, on_request, on_closed };

	connection->protocol_state = http2_new(&role, connection, &connection->client);
}

const struct downstream_protocol downstream_http2 = { begin, advance, cut, end };

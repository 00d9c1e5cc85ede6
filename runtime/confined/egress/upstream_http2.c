/* Speaks HTTP/2 to a server: as many exchanges at once as it will take. */
#include "runtime/confined/egress/http2.h"
#include "runtime/confined/egress/upstream.h"

static bool has_room(const struct upstream *upstream, const struct exchange *exchange)
{
	const struct http2 *http2 = upstream->protocol_state;

	return !exchange_needs_http1(exchange) &&
	       nghttp2_session_check_request_allowed(http2->session) &&
	       upstream->load < nghttp2_session_get_remote_settings(
					http2->session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

static void attach(struct upstream *upstream, struct exchange *exchange)
{
	http2_update(upstream->protocol_state, exchange);
}

static void detach(struct upstream *upstream, struct exchange *exchange)
{
	http2_abandon(upstream->protocol_state, exchange, NGHTTP2_CANCEL);
}

static void on_response(struct http2 *http2, struct exchange *exchange, const struct error *err)
{
	auto_free char *detail =
		err ? xformat("the server's response is refused: %s", err->text) : NULL;

	if (detail)
		exchange_fail(exchange, detail);
	else if (exchange->upstream)
		exchange->upstream->has_been_pinged = false;
}

static void on_closed(struct http2 *http2, struct exchange *exchange, uint32_t code)
{
	auto_free char *detail = xformat("the server did not finish its response: %s",
					 http2->stream->broken ? http2->stream->failure :
								 nghttp2_http2_strerror(code));
	bool never_begun = code == NGHTTP2_REFUSED_STREAM || code == NGHTTP2_HTTP_1_1_REQUIRED;

	if (code == NGHTTP2_HTTP_1_1_REQUIRED && http2->stream->ssl)
		http2->connection->server_needs_http1 = true;
	if (exchange->response.ended)
		exchange_finish(exchange);
	else if (!(never_begun || (http2->stream->ended && exchange_is_idempotent(exchange))) ||
		 !exchange_retry(exchange))
		exchange_fail(exchange, detail);
}

static bool advance(struct upstream *upstream)
{
	struct http2 *http2 = upstream->protocol_state;
	bool progress = http2_receive(http2);
	struct exchange *exchange;

	TAILQ_FOREACH(exchange, &upstream->connection->exchanges, link)
		if (exchange->upstream == upstream)
			http2_update(http2, exchange);
	progress |= http2_send(http2);
	if (!http2_is_over(http2))
		return progress;
	upstream->state = UPSTREAM_DEAD;
	TAILQ_FOREACH(exchange, &upstream->connection->exchanges, link)
		if (exchange->upstream == upstream)
			on_closed(http2, exchange, NGHTTP2_CONNECT_ERROR);
	return true;
}

/*
 * A PING behind a full queue, ours or the kernel's, would wait for the server to read. gRPC servers
 * hang up on a client that keeps pinging, so there is only one until the next response.
 */
static bool probe(struct upstream *upstream)
{
	const struct http2 *http2 = upstream->protocol_state;

	if (upstream->has_been_pinged || !upstream->server.writable)
		return false;
	upstream->has_been_pinged = true;
	return nghttp2_submit_ping(http2->session, NGHTTP2_FLAG_NONE, NULL) == 0;
}

static void end(struct upstream *upstream)
{
	http2_free(upstream->protocol_state);
}

static void begin(struct upstream *upstream)
{
	static const struct http2_role role = { SIDE_SERVER, on_response, on_closed };

	upstream->protocol_state = http2_new(&role, upstream->connection, &upstream->server);
}

const struct upstream_protocol upstream_http2 = { begin,   has_room, attach, detach,
						  advance, end,      probe };

/* Serves a client that speaks HTTP/1: one exchange at a time, each judged by itself. */
#include "runtime/confined/egress/connection.h"
#include "runtime/lib/http/http1.h"

struct http1_state {
	struct http1_reader reader;
	struct http1_writer writer;
	struct exchange *exchange;
	bool unreadable; /* a request was malformed, so nothing shows where the next starts */
};

static bool read_request(struct connection *connection, struct http1_state *http1)
{
	struct stream *client = &connection->client;

	if (!http1->exchange) {
		if (buffer_length(&client->in) == 0 || !stream_has_room(client))
			return false;
		http1->exchange = exchange_new(connection);
		connection_expire_in(connection, HEAD_MS);
	}

	struct exchange *exchange = http1->exchange;
	if (http1->unreadable || exchange->request.ended || !flow_has_room(&exchange->request))
		return false;

	struct error err; /* zeroed where it is declared, and most calls end above */
	int result =
		http1_read(&http1->reader, HTTP1_REQUEST, &client->in, &exchange->request, &err);
	if (exchange->request.raw && client->ended)
		result = flow_end(&exchange->request, &err) < 0 ? -1 : 1;
	if (result < 0) {
		http1->unreadable = true;
		exchange_refuse_malformed(exchange, &err);
	} else if (exchange->state == EXCHANGE_ARRIVING && exchange->request.has_head) {
		connection_expire_in(connection, 0);
		exchange_judge(exchange);
	}
	return result != 0;
}

static bool write_response(struct connection *connection, struct http1_state *http1)
{
	struct exchange *exchange = http1->exchange;
	struct buffer *out = &connection->client.out;

	if (!exchange || !stream_has_room(&connection->client))
		return false;
	if (!exchange->response.head_sent) {
		/* A client that is refused may or may not go on to send its body. */
		http1->writer = (struct http1_writer){
			.can_chunk = http1->reader.version == 11,
			.closing =
				!http1->reader.keep_alive || connection->serves_once ||
				http1->unreadable ||
				(!exchange->request.ended && exchange->state == EXCHANGE_ANSWERED),
		};
		if (exchange->may_continue && http1->writer.can_chunk)
			buffer_add_text(out, "HTTP/1.1 100 Continue\r\n\r\n");
		exchange->may_continue = false;
	}
	return http1_write(&http1->writer, &exchange->response, out);
}

static bool conclude(struct connection *connection, struct http1_state *http1)
{
	const struct stream *client = &connection->client;
	struct exchange *exchange = http1->exchange;
	bool no_more_input = client->ended && (buffer_length(&client->in) == 0 || !exchange ||
					       !exchange->request.has_head);

	if (!exchange) {
		if (client->ended && buffer_length(&client->in) == 0)
			connection->state = CONNECTION_CLOSING;
		return false;
	}

	const struct flow *request = &exchange->request, *response = &exchange->response;
	if (response->finished && (http1->writer.closing || http1->unreadable || response->raw)) {
		connection->state = CONNECTION_CLOSING;
	} else if (response->finished && request->ended &&
		   (request->finished || request->unwanted)) {
		exchange_free(take_pointer(&http1->exchange));
		connection_expire_when_idle(connection);
		return true;
	} else if (response->broken && buffer_length(&response->body) == 0) {
		/* Only where the framing will show the cut may it look like an orderly end. */
		connection->state = response->has_length || http1->writer.chunked ?
					    CONNECTION_CLOSING :
					    CONNECTION_DEAD;
	} else if (no_more_input && !request->ended && !request->raw && !http1->unreadable) {
		connection->state = response->finished ? CONNECTION_CLOSING : CONNECTION_DEAD;
	} else if (client->ended && exchange_awaits_user(exchange)) {
		connection->state = CONNECTION_DEAD;
	} else if (client->ended && !connection->deadline) {
		/* It may only have closed its sending half, and be waiting for the response. */
		connection_expire_in(connection, HEAD_MS);
		if (!response->head_sent && stream_peer_has_gone(&connection->client))
			connection->state = CONNECTION_DEAD;
	}
	return false;
}

static bool advance(struct connection *connection)
{
	struct http1_state *http1 = connection->protocol_state;
	struct stream *client = &connection->client;
	bool progress = buffer_length(&client->in) < HEAD_BYTES_MAX && stream_read(client);

	progress |= read_request(connection, http1);
	progress |= write_response(connection, http1);
	if (stream_write(client)) {
		progress = true;
		if (client->ended && http1->exchange)
			connection_expire_in(connection, HEAD_MS);
	}
	return conclude(connection, http1) || progress;
}

static void cut(struct connection *connection, struct exchange *exchange)
{
	connection->state = CONNECTION_DEAD;
}

static void end(struct connection *connection)
{
	struct http1_state *http1 = connection->protocol_state;

	if (http1->exchange)
		exchange_free(http1->exchange);
	http1_reader_free(&http1->reader);
	free(http1);
}

static void begin(struct connection *connection)
{
	connection->protocol_state = xcalloc(1, sizeof(struct http1_state));
}

const struct downstream_protocol downstream_http1 = { begin, advance, cut, end };

/* Serves a client that speaks HTTP/1: one exchange at a time, each judged by itself. */
#include "runtime/confined/egress/connection.h"
#include "runtime/lib/http/http1.h"

struct front_http1 {
	struct http1_reader reader;
	struct http1_writer writer;
	struct exchange *exchange;
	bool unreadable; /* a request was malformed, so nothing shows where the next starts */
};

static bool read_request(struct connection *connection, struct front_http1 *front)
{
	struct stream *client = &connection->client;

	if (!front->exchange) {
		if (buffer_length(&client->in) == 0 || !stream_has_room(client))
			return false;
		front->exchange = exchange_new(connection);
		connection_expire_in(connection, HEAD_MS);
	}

	struct exchange *exchange = front->exchange;
	if (front->unreadable || exchange->request.ended || !flow_has_room(&exchange->request))
		return false;

	struct error err; /* zeroed where it is declared, and most calls end above */
	int result =
		http1_read(&front->reader, HTTP1_REQUEST, &client->in, &exchange->request, &err);
	if (exchange->request.raw && client->ended)
		result = flow_end(&exchange->request, &err) < 0 ? -1 : 1;
	if (result < 0) {
		front->unreadable = true;
		exchange_refuse_malformed(exchange, &err);
	} else if (exchange->state == EXCHANGE_ARRIVING && exchange->request.has_head) {
		connection_expire_in(connection, 0);
		exchange_judge(exchange);
	}
	return result != 0;
}

static bool write_response(struct connection *connection, struct front_http1 *front)
{
	struct exchange *exchange = front->exchange;
	struct buffer *out = &connection->client.out;

	if (!exchange || !stream_has_room(&connection->client))
		return false;
	if (!exchange->response.head_sent) {
		/* A client that is refused may or may not go on to send its body. */
		front->writer = (struct http1_writer){
			.can_chunk = front->reader.version == 11,
			.closing =
				!front->reader.keep_alive || connection->serves_once ||
				front->unreadable ||
				(!exchange->request.ended && exchange->state == EXCHANGE_ANSWERED),
		};
		if (exchange->may_continue && front->writer.can_chunk)
			buffer_add_text(out, "HTTP/1.1 100 Continue\r\n\r\n");
		exchange->may_continue = false;
	}
	return http1_write(&front->writer, &exchange->response, out);
}

static bool conclude(struct connection *connection, struct front_http1 *front)
{
	const struct stream *client = &connection->client;
	struct exchange *exchange = front->exchange;
	bool starved = client->ended && (buffer_length(&client->in) == 0 || !exchange ||
					 !exchange->request.has_head);

	if (!exchange) {
		if (client->ended && buffer_length(&client->in) == 0)
			connection->state = CONNECTION_CLOSING;
		return false;
	}

	const struct flow *request = &exchange->request, *response = &exchange->response;
	if (response->finished && (front->writer.closing || front->unreadable || response->raw)) {
		connection->state = CONNECTION_CLOSING;
	} else if (response->finished && request->ended &&
		   (request->finished || request->unwanted)) {
		exchange_free(take_pointer(&front->exchange));
		connection_expire_when_idle(connection);
		return true;
	} else if (response->broken && buffer_length(&response->body) == 0) {
		/* Only where the framing will show the cut may it look like an orderly end. */
		connection->state = response->has_length || front->writer.chunked ?
					    CONNECTION_CLOSING :
					    CONNECTION_DEAD;
	} else if (starved && !request->ended && !request->raw && !front->unreadable) {
		connection->state = response->finished ? CONNECTION_CLOSING : CONNECTION_DEAD;
	} else if (client->ended && exchange->state == EXCHANGE_ASKING) {
		connection->state = CONNECTION_DEAD;
	} else if (client->ended && !connection->deadline) {
		/* It may only have closed its sending half. If it has gone, a write shows it. */
		connection_expire_in(connection, HEAD_MS);
	}
	return false;
}

static bool advance(struct connection *connection)
{
	struct front_http1 *front = connection->front_state;
	struct stream *client = &connection->client;
	bool progress = buffer_length(&client->in) < HEAD_BYTES_MAX && stream_read(client);

	progress |= read_request(connection, front);
	progress |= write_response(connection, front);
	if (stream_write(client)) {
		progress = true;
		if (client->ended && front->exchange)
			connection_expire_in(connection, HEAD_MS);
	}
	return conclude(connection, front) || progress;
}

static void cut(struct connection *connection, struct exchange *exchange)
{
	connection->state = CONNECTION_DEAD;
}

static void close_front(struct connection *connection)
{
	struct front_http1 *front = connection->front_state;

	if (front->exchange)
		exchange_free(front->exchange);
	http1_reader_free(&front->reader);
	free(front);
}

static void open_front(struct connection *connection)
{
	connection->front_state = xcalloc(1, sizeof(struct front_http1));
}

const struct front front_http1 = { open_front, advance, cut, close_front };

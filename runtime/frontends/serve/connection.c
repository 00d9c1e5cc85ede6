#include "runtime/frontends/serve/connection.h"

#include <netinet/tcp.h>
#include <unistd.h>

#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/http/http1.h"
#include "runtime/lib/http/stream.h"

enum {
	CONNECTIONS_MAX = 4096,
	HEAD_MS = 10 *
		  1000, /* for the handshake and a request's head, or the rest of a refused one */
	IDLE_MS = 120 * 1000, /* between requests */
	STALL_MS = 60 * 1000, /* in which nothing of a body comes, or nothing of a reply is taken */
	KEEPALIVE_SECONDS = 60,
	TURNS_MAX = 16, /* before the others have theirs */
};

struct connection {
	const struct entrance *entrance;
	struct stream client;
	struct http1_reader reader;
	struct http1_writer writer;
	struct request *request;
	struct event *wake;
	uint64_t deadline; /* while it has no request that was let in */
	uint64_t moved_at;
	bool is_shaking_hands, is_unreadable, is_closing, is_dead;
	TAILQ_ENTRY(connection) link;
};

static void destroy(struct connection *connection)
{
	struct server *server = connection->entrance->server;

	request_abandon(&connection->request);
	stream_close(&connection->client);
	http1_reader_free(&connection->reader);
	event_drop(&connection->wake);
	TAILQ_REMOVE(&server->connections, connection, link);
	server->connection_count--;
	free(connection);
}

static bool read_request(struct connection *connection)
{
	struct stream *client = &connection->client;

	if (!connection->request && buffer_length(&client->in) > 0 && stream_has_room(client)) {
		connection->request = request_new(connection->entrance->server, connection->wake);
		connection->request->is_from_peer = connection->entrance->is_for_peers;
		connection->deadline =
			smaller(connection->deadline, clock_milliseconds() + HEAD_MS);
	}

	struct request *request = connection->request;
	if (!request || connection->is_unreadable || request->in.ended ||
	    !flow_has_room(&request->in))
		return false;

	bool had_head = request->in.has_head;
	struct error err;
	int result =
		http1_read(&connection->reader, HTTP1_REQUEST, &client->in, &request->in, &err);
	if (request->in.raw && client->ended)
		result = flow_end(&request->in, &err) < 0 ? -1 : 1;
	if (result < 0) {
		connection->is_unreadable = true;
		request_refuse(request, err.code == E2BIG ? 431 : 400, "%s; correct the client",
			       err.text);
	} else if (request->in.has_head && !had_head) {
		connection->deadline = 0;
		request_read_target(request);
		connection->entrance->route(request);
	} else {
		request_check_body(request);
	}
	return result != 0;
}

static bool write_reply(struct connection *connection)
{
	struct request *request = connection->request;
	struct buffer *out = &connection->client.out;

	if (!stream_has_room(&connection->client))
		return false;
	if (!request->out.head_sent) {
		connection->writer =
			(struct http1_writer){ connection->reader.version == 11,
					       !connection->reader.keep_alive ||
						       connection->is_unreadable ||
						       (!request->in.ended && !request->in.raw) };
		if (request->wants_body && !request->out.has_head &&
		    headers_list(&request->in.headers, "expect", "100-continue"))
			buffer_add_text(out, "HTTP/1.1 100 Continue\r\n\r\n");
		if (request->wants_body)
			headers_remove(&request->in.headers, "expect");
	}
	return http1_write(&connection->writer, &request->out, out);
}

static bool conclude(struct connection *connection)
{
	const struct request *request = connection->request;
	const struct flow *out = request ? &request->out : NULL;

	if (out && (out->finished || (out->broken && buffer_length(&out->body) == 0))) {
		connection->is_closing = out->broken || out->raw || connection->writer.closing;
		connection->is_dead =
			out->broken && !out->has_length && !connection->writer.chunked;
		connection->deadline =
			clock_milliseconds() + (connection->is_closing ? HEAD_MS : IDLE_MS);
		request_abandon(&connection->request);
		return true;
	}
	connection->is_dead = connection->client.write_closed || connection->client.broken ||
			      (connection->client.ended && !(out && out->raw));
	return false;
}

/* Closing with input unread would reset the connection, and the client might not see the reply. */
static bool linger(struct connection *connection)
{
	struct stream *client = &connection->client;
	bool progress = stream_write(client);

	if (buffer_length(&client->out) > 0)
		connection->deadline =
			progress ? clock_milliseconds() + STALL_MS : connection->deadline;
	else if (!client->write_closed)
		stream_finish(client);
	buffer_free(&client->in);
	connection->is_dead = client->write_closed && client->ended;
	return !connection->is_dead && (stream_read(client) || progress);
}

static bool advance(struct connection *connection)
{
	struct stream *client = &connection->client;

	if (connection->is_shaking_hands &&
	    (connection->is_shaking_hands = !stream_handshake(client)))
		return false;
	if (connection->is_closing)
		return linger(connection);

	bool progress = buffer_length(&client->in) < HEAD_BYTES_MAX && stream_read(client);
	progress |= read_request(connection);

	struct request *request = connection->request;
	if (request)
		progress |= write_reply(connection);
	if (request && request->relay && !request->out.ended && !request->out.broken) {
		progress |= request->relay->advance(request->relay, request);
		progress |= write_reply(connection);
	}
	progress |= stream_write(client);
	return conclude(connection) || progress;
}

static void run(int fd, short what, void *argument)
{
	struct connection *connection = argument;
	int turns = 0;

	while (turns < TURNS_MAX && !connection->is_dead && advance(connection))
		turns++;
	if (turns > 0)
		connection->moved_at = clock_milliseconds();
	if (connection->is_dead) {
		socket_reset_on_close(connection->client.ended ? -1 : connection->client.socket);
		destroy(connection);
	} else if (turns == TURNS_MAX) {
		event_add(connection->wake, &(struct timeval){ 0 });
	}
}

static void on_stream(void *connection)
{
	run(-1, 0, connection);
}

/* What a peer is serving has most likely shown it a key, since it refuses all else at once. */
enum standing { HAS_NO_KEY, IS_VISITOR, IS_FORWARDED, HAS_KEY };

static enum standing standing_of(const struct request *request)
{
	if (request && *request->key)
		return request->is_visitor ? IS_VISITOR : HAS_KEY;
	return request && request->relay ? IS_FORWARDED : HAS_NO_KEY;
}

/* The oldest of the lowest standing gives way. */
static bool make_room(struct server *server)
{
	struct connection *connection;

	for (enum standing standing = HAS_NO_KEY; standing < HAS_KEY; standing++) {
		TAILQ_FOREACH(connection, &server->connections, link) {
			if (standing_of(connection->request) == standing) {
				destroy(connection);
				return true;
			}
		}
	}
	return false;
}

void entrance_admit(void *argument, int socket)
{
	const struct entrance *entrance = argument;
	struct server *server = entrance->server;
	SSL_CTX *tls = entrance->is_for_peers ? server->fleet.tls : server->tls.context;

	if (server->connection_count == CONNECTIONS_MAX && !make_room(server)) {
		close(socket);
		return;
	}

	struct connection *connection = xmalloc(sizeof(*connection));
	*connection = (struct connection){ entrance, .deadline = clock_milliseconds() + HEAD_MS,
					   .is_shaking_hands = tls };
	connection->wake = must(event_new(server->loop, -1, 0, run, connection));
	TAILQ_INSERT_TAIL(&server->connections, connection, link);
	server->connection_count++;
	stream_open(&connection->client, server->loop, socket, on_stream, connection);
	if (tls) {
		stream_secure(&connection->client, SSL_new(tls));
		if (connection->client.ssl)
			SSL_set_accept_state(connection->client.ssl);
	}
	run(-1, 0, connection);
}

void entrance_open(struct entrance *entrance, int listener)
{
	setsockopt(listener, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
	setsockopt(listener, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ KEEPALIVE_SECONDS }, sizeof(int));
	entrance->acceptor = (struct acceptor){ listener, entrance_admit, entrance };
	acceptor_start(&entrance->acceptor, entrance->server->loop);
}

static bool has_overstayed(const struct connection *connection, uint64_t now)
{
	const struct request *request = connection->request;
	const struct key_row *key =
		request ? keys_find(&request->server->keys, request->key) : NULL;

	if (connection->deadline || !request)
		return now >= connection->deadline;
	if (*request->key_hash && (!key || strcmp(key->hash, request->key_hash) != 0))
		return true;
	return now >= connection->moved_at + STALL_MS &&
	       (buffer_length(&connection->client.out) > 0 ||
		(!request->in.ended && !request->in.raw && flow_has_room(&request->in)));
}

void clients_review(struct server *server)
{
	uint64_t now = clock_milliseconds();

	for (struct connection *connection = TAILQ_FIRST(&server->connections), *next; connection;
	     connection = next) {
		next = TAILQ_NEXT(connection, link);
		if (has_overstayed(connection, now))
			destroy(connection);
	}
}

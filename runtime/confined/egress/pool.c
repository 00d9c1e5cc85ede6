#include "runtime/confined/egress/pool.h"

#include "runtime/confined/egress/tls.h"
#include "runtime/lib/base/fd.h"

struct pooled {
	struct egress *egress;
	struct buffer client; /* see describe_client */
	int socket;
	SSL *ssl;
	struct peer peer;
	struct address_text dialled;
	struct event *end;
	LIST_ENTRY(pooled) link;
};

/* All that has to be the same for two connections to share a server. */
static void describe_client(struct buffer *out, const struct connection *connection)
{
	const struct destination *to = &connection->to;

	buffer_printf(out, "%s %u %u ", to->host.text, to->port, connection->command);
	for (size_t i = 0; i < to->programs.count; i++)
		buffer_add(out, to->programs.items[i], strlen(to->programs.items[i]) + 1);
}

/* Without the broker, nobody knows which program a connection is from. */
static bool may_share(const struct connection *connection)
{
	return connection->server_is_secure && !connection->is_http2 && !connection->is_inference &&
	       connection->to.programs.count > 0;
}

static void drop(struct pooled *pooled)
{
	event_drop(&pooled->end);
	SSL_free(pooled->ssl);
	close_fd(&pooled->socket);
	buffer_free(&pooled->client);
	LIST_REMOVE(pooled, link);
	pooled->egress->pooled_count--;
	free(pooled);
}

/* Its time is over, or the server has closed it or spoken out of turn. */
static void on_end(int socket, short what, void *pooled)
{
	drop(pooled);
}

void pool_keep(struct upstream *upstream)
{
	struct egress *egress = upstream->connection->egress;
	struct stream *server = &upstream->server;
	struct timeval patience = clock_interval(POOLED_MS);

	if (upstream->state != UPSTREAM_OPEN || upstream->load > 0 || upstream->is_stale ||
	    !may_share(upstream->connection) || tls_chose_http2(server->ssl) ||
	    tls_wants_certificate(server->ssl) || !stream_is_idle(server) ||
	    egress->pooled_count == POOLED_MAX)
		return;

	struct pooled *pooled = xmalloc(sizeof(*pooled));
	*pooled = (struct pooled){ egress, .socket = take_fd(&server->socket),
				   take_pointer(&server->ssl), upstream->dial.peer,
				   upstream->dialled };
	describe_client(&pooled->client, upstream->connection);
	pooled->end = must(event_new(egress->loop, pooled->socket, EV_READ, on_end, pooled));
	event_add(pooled->end, &patience);
	LIST_INSERT_HEAD(&egress->pool, pooled, link);
	egress->pooled_count++;
}

/* The server may be closing it just now, so it is only for a request that can be sent again. */
bool pool_take(struct upstream *upstream)
{
	struct connection *connection = upstream->connection;
	const struct exchange *exchange = upstream->awaited_by;
	auto_buffer struct buffer client = { 0 };
	struct pooled *pooled;

	if (!may_share(connection) || !exchange_is_idempotent(exchange) ||
	    !exchange->request.bodiless || exchange->attempts > 0)
		return false;
	describe_client(&client, connection);
	LIST_FOREACH(pooled, &connection->egress->pool, link)
		if (span_same(buffer_span(&pooled->client), buffer_span(&client)) &&
		    peer_suits(&pooled->peer, exchange_section(exchange), &connection->server.host))
			break;
	if (!pooled)
		return false;
	stream_open(&upstream->server, connection->egress->loop, take_fd(&pooled->socket),
		    connection->wake, connection);
	upstream->server.ssl = take_pointer(&pooled->ssl);
	upstream->server.traffic = connection->egress->traffic;
	upstream->dial.peer = pooled->peer;
	upstream->dialled = pooled->dialled;
	upstream->is_reused = true;
	drop(pooled);
	return true;
}

void pool_clear(struct egress *egress)
{
	for (struct pooled *pooled = LIST_FIRST(&egress->pool), *next; pooled; pooled = next) {
		next = LIST_NEXT(pooled, link);
		drop(pooled);
	}
}

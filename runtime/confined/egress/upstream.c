#include "runtime/confined/egress/upstream.h"

#include <errno.h>
#include <netinet/tcp.h>

#include "runtime/confined/egress/pool.h"
#include "runtime/confined/egress/tls.h"
#include "runtime/lib/base/fd.h"

static void destroy(struct upstream *upstream)
{
	if (upstream->awaited_by)
		exchange_detach(upstream->awaited_by);
	if (upstream->protocol)
		upstream->protocol->close(upstream);
	dial_close(&upstream->dial);
	stream_close(&upstream->server);
	event_drop(&upstream->handshake_timer);
	LIST_REMOVE(upstream, link);
	free(upstream);
}

static void advise_of_certificate(struct exchange *exchange)
{
	auto_free char *trouble =
		xformat("%s asks for a client certificate, which cannot pass where Cordon ends TLS",
			exchange->connection->to.host.text);

	exchange_advise(exchange, trouble, "allow it with 'protocol = tcp' instead");
}

static void attach(struct upstream *upstream, struct exchange *exchange)
{
	exchange->upstream = upstream;
	exchange->state = EXCHANGE_SENT;
	upstream->load++;
	if (upstream->server.ssl && tls_wants_certificate(upstream->server.ssl))
		advise_of_certificate(exchange);
	exchange->sent_at = clock_milliseconds();
	exchange->dialled = upstream->dialled;
	upstream->protocol->attach(upstream, exchange);
}

static void become_open(struct upstream *upstream)
{
	struct connection *connection = upstream->connection;
	/* Without TLS there is no way to ask, so the client's own knowledge is taken. */
	bool is_http2 = upstream->server.ssl ? tls_chose_http2(upstream->server.ssl) :
					       connection->is_http2 && !connection->secure &&
						       !connection->is_inference;

	event_drop(&upstream->handshake_timer);
	upstream->state = UPSTREAM_OPEN;
	upstream->protocol = is_http2 ? &upstream_http2 : &upstream_http1;
	upstream->protocol->open(upstream);
	connection->dials_each = !is_http2;
	attach(upstream, take_pointer(&upstream->awaited_by));
}

static void dial_for(struct connection *connection, struct exchange *exchange)
{
	struct upstream *upstream = exchange->upstream = xcalloc(1, sizeof(*upstream));

	upstream->connection = connection;
	upstream->awaited_by = exchange;
	upstream->dial =
		(struct dial){ connection->egress, &connection->server, exchange_section(exchange),
			       connection->wake,   connection,          DIAL_MS,
			       .socket = -1 };
	upstream->dial.proxy_forwards = !connection->server_is_secure && !connection->is_http2 &&
					!exchange->judged.is_websocket;
	LIST_INSERT_HEAD(&connection->upstreams, upstream, link);
	if (pool_take(upstream))
		become_open(upstream);
	else
		dial_start(&upstream->dial);
}

/* Until the server is known to take one request at a time, one dial may well do for all. */
static bool find_server(struct connection *connection, struct exchange *exchange)
{
	struct upstream *upstream;
	bool dialling = false;

	LIST_FOREACH(upstream, &connection->upstreams, link) {
		dialling |= upstream->awaited_by != NULL;
		if (upstream->state == UPSTREAM_OPEN && !upstream->is_stale &&
		    upstream->protocol->has_room(upstream, exchange) &&
		    exchange_may_use(exchange, upstream)) {
			attach(upstream, exchange);
			return true;
		}
	}
	if (dialling && !connection->dials_each)
		return false;
	dial_for(connection, exchange);
	return true;
}

static void on_handshake_timeout(int fd, short what, void *argument)
{
	struct upstream *upstream = argument;
	struct connection *connection = upstream->connection;

	if (upstream->awaited_by)
		exchange_fail(upstream->awaited_by,
			      "the server did not finish the TLS handshake in time");
	connection->wake(connection);
}

static enum tls_alpn alpn_for(const struct exchange *exchange)
{
	if (exchange_needs_http1(exchange))
		return ALPN_HTTP1;
	return exchange->connection->is_http2 ? ALPN_HTTP2_FIRST : ALPN_HTTP1_FIRST;
}

/* The kernel probes an idle link, and so ends one that has gone silent while a response is due. */
static void keep_alive(int socket)
{
	setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ PROBE_MS / 1000 }, sizeof(int));
	setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){ 1 }, sizeof(int));
	setsockopt(socket, IPPROTO_TCP, TCP_KEEPCNT, &(int){ (SILENCE_MS - PROBE_MS) / 1000 },
		   sizeof(int));
}

static bool finish_dialling(struct upstream *upstream)
{
	struct connection *connection = upstream->connection;
	struct egress *egress = connection->egress;
	struct dial *dial = &upstream->dial;

	if (dial->state != DIAL_PENDING)
		upstream->awaited_by->dialled = upstream->dialled = dial_address(dial);
	if (dial->state == DIAL_FORBIDDEN) {
		exchange_refuse_address(upstream->awaited_by, &dial->peer);
	} else if (dial->state == DIAL_FAILED) {
		auto_free char *detail = dial_explain(dial);

		if (dial->cause == 0 && strcmp(connection->to.host.text, HOST_OF_SANDBOX) == 0)
			exchange_advise(
				upstream->awaited_by, detail,
				"give that name a section with no other host, and no 'private'");
		else if (!dial->through_proxy && (dial->cause == 0 || dial->cause == ENETUNREACH))
			exchange_advise(
				upstream->awaited_by, detail,
				"if the host gets out only through a proxy, as https_proxy would "
				"say, put 'upstream_proxy = URL' under [network] in the policy");
		exchange_fail(upstream->awaited_by, detail);
	} else if (dial->state == DIAL_CONNECTED) {
		stream_open(&upstream->server, egress->loop, take_fd(&dial->socket),
			    connection->wake, connection);
		upstream->server.traffic = egress->traffic;
		keep_alive(upstream->server.socket);
		if (!connection->server_is_secure) {
			become_open(upstream);
			return true;
		}
		upstream->state = UPSTREAM_HANDSHAKING;
		stream_secure(&upstream->server, tls_connect(egress->tls, &connection->server.host,
							     alpn_for(upstream->awaited_by)));
		event_after(egress->loop, &upstream->handshake_timer, DIAL_MS, on_handshake_timeout,
			    upstream);
	}
	return dial->state != DIAL_PENDING;
}

static bool finish_handshake(struct upstream *upstream)
{
	struct stream *server = &upstream->server;

	if (!stream_handshake(server))
		return false;
	if (server->broken) {
		auto_free char *detail = server->ssl ? tls_explain(server->ssl, server->failure) :
						       xstrdup(server->failure);
		bool wants_certificate = server->ssl && tls_wants_certificate(server->ssl);

		if (wants_certificate)
			advise_of_certificate(upstream->awaited_by);
		exchange_fail(upstream->awaited_by,
			      wants_certificate ? upstream->awaited_by->trouble : detail);
	} else {
		become_open(upstream);
	}
	return true;
}

static bool advance_all(struct connection *connection)
{
	bool progress = false;

	for (struct upstream *upstream = LIST_FIRST(&connection->upstreams), *next; upstream;
	     upstream = next) {
		next = LIST_NEXT(upstream, link);
		if (upstream->state == UPSTREAM_DIALLING)
			progress |= finish_dialling(upstream);
		if (upstream->state == UPSTREAM_HANDSHAKING)
			progress |= finish_handshake(upstream);
		if (upstream->state == UPSTREAM_OPEN)
			progress |= upstream->protocol->advance(upstream);
		if (upstream->state == UPSTREAM_DEAD ||
		    (upstream->is_stale && upstream->load == 0)) {
			destroy(upstream);
			progress = true;
		}
	}
	return progress;
}

/* The servers are read first, so that one which has just closed is not given a request. */
bool upstreams_advance(struct connection *connection)
{
	bool progress = advance_all(connection);
	struct exchange *exchange;

	TAILQ_FOREACH(exchange, &connection->exchanges, link) {
		if (exchange->state == EXCHANGE_COLLECTING ||
		    exchange->state == EXCHANGE_DRAINING || exchange->state == EXCHANGE_PREPARING)
			progress |= exchange_collect(exchange);
		if (exchange->request.finished)
			exchange_release(exchange);
		if (exchange->state == EXCHANGE_ALLOWED && !exchange->upstream)
			progress |= find_server(connection, exchange);
	}
	return progress;
}

/* TCP_USER_TIMEOUT would also end an upload to a server that is merely not reading yet. */
static bool is_unacknowledged(int socket)
{
	struct tcp_info info;
	socklen_t length = sizeof(info);

	return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &length) == 0 &&
	       info.tcpi_unacked > 0 && info.tcpi_last_ack_recv > SILENCE_MS;
}

bool upstreams_check_silence(struct connection *connection, uint64_t now)
{
	struct upstream *upstream;
	bool changed = false;

	LIST_FOREACH(upstream, &connection->upstreams, link) {
		struct stream *server = &upstream->server;

		if (upstream->state != UPSTREAM_OPEN)
			continue;
		if (upstream->load == 0 || server->received != upstream->received_then ||
		    !upstream->heard_at) {
			upstream->received_then = server->received;
			upstream->heard_at = now;
			upstream->is_probed = false;
		} else if (now - upstream->heard_at >= SILENCE_MS &&
			   (upstream->is_probed || is_unacknowledged(server->socket))) {
			stream_break(server, "the link to it has gone silent");
			changed = true;
		} else if (now - upstream->heard_at >= PROBE_MS && !upstream->is_probed &&
			   upstream->protocol->probe) {
			changed |= upstream->is_probed = upstream->protocol->probe(upstream);
		}
	}
	return changed;
}

void upstreams_retire(struct connection *connection)
{
	for (struct upstream *upstream = LIST_FIRST(&connection->upstreams), *next; upstream;
	     upstream = next) {
		next = LIST_NEXT(upstream, link);
		upstream->is_stale = true;
		if (upstream->load == 0)
			destroy(upstream);
	}
}

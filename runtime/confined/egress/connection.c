#include "runtime/confined/egress/connection.h"

#include <string.h>

#include "policy/explain.h"
#include "runtime/confined/egress/exchange_notes.h"
#include "runtime/confined/egress/honeypot.h"
#include "runtime/confined/egress/pool.h"
#include "runtime/confined/egress/tls.h"
#include "runtime/confined/egress/upstream.h"
#include "runtime/lib/base/fd.h"

enum { ROUNDS_MAX = 16, TICK_MS = 500 };

static void connection_note(const struct connection *connection, struct note *note)
{
	note_address(note, &connection->to);
	note->command = connection->command;
	egress_note(connection->egress, note);
}

static void refuse(struct connection *connection, const char *detail, const char *fix)
{
	connection_note(connection,
			&(struct note){ NOTE_CONNECT, NOTE_DENIED,
					.fields = { [NOTE_DETAIL] = detail, [NOTE_FIX] = fix } });
	connection->state = CONNECTION_DEAD;
}

static void end_exchanges(struct connection *connection)
{
	struct upstream *upstream;

	if (connection->protocol)
		take_pointer(&connection->protocol)->close(connection);
	LIST_FOREACH(upstream, &connection->upstreams, link)
		pool_keep(upstream);
	upstreams_retire(connection);
}

static void record_input(void *connection, struct span data)
{
	recorder_add(&((struct connection *)connection)->recorder, data);
}

/* A client may check the certificate after the handshake, so its alert can come at any time. */
static void report_distrust(struct connection *connection)
{
	auto_free char *detail = xformat(
		TLS_BROKEN_OFF ": it did not trust the sandbox's certificate (%s)",
		SSL_alert_desc_string_long(connection->client.tls_reason - SSL_AD_REASON_OFFSET));

	refuse(connection, detail, "have the client trust /etc/ssl/certs/cordon-ca.pem");
}

/* A client that asks for nothing was most likely testing the port or its TLS, and has met Cordon's.
 */
static void report_probe(struct connection *connection)
{
	auto_free char *detail = xformat(
		"Cordon, and not %s, %s: what a scan says of that port and its TLS is Cordon's",
		authority_text(&connection->to.host, connection->to.port).text,
		connection->secure ? "ended TLS" : "took the connection");
	auto_free char *fix = explain_scan_fix(&connection->to, connection->egress->sandbox);

	connection_note(connection,
			&(struct note){ NOTE_CLOSED, NOTE_ALLOWED,
					.fields = { [NOTE_DETAIL] = detail, [NOTE_FIX] = fix } });
}

/* A reset, so that a response which ends by closing is not taken for whole when it was cut. */
static void destroy(struct connection *connection)
{
	if (tls_is_distrust(connection->client.tls_reason))
		report_distrust(connection);
	if (!connection->has_had_request && connection->to.port != 0 &&
	    connection->egress->policy->report.value == REPORT_SCANS)
		report_probe(connection);
	if (!connection->client.write_closed && !connection->client.ended)
		socket_reset_on_close(connection->client.socket);
	end_exchanges(connection);
	stream_close(&connection->client);
	event_drop(&connection->resume);
	event_drop(&connection->honeypot.silence);
	strings_free(&connection->to.programs);
	LIST_REMOVE(connection, link);
	connection->egress->connection_count--;
	free(connection);
}

static bool read_proxy_target(struct span line, struct destination *to, bool *ret_tunnels)
{
	struct span method, target;
	struct url url;

	if (!span_next(&line, " ", &method) || !span_next(&line, " ", &target))
		return false;
	*ret_tunnels = span_is(method, "CONNECT");
	if (*ret_tunnels)
		return authority_parse(target, &to->host, &to->port) && to->port != 0;
	if (!url_parse(target, &url) || url.secure)
		return false;
	to->host = url.host;
	to->port = url.port;
	return true;
}

/* With `waive = broker` clients come through proxy variables, and say where they are going. */
static bool read_proxy_request(struct connection *connection)
{
	struct stream *client = &connection->client;
	bool progress = stream_read(client), tunnels;
	struct span input = buffer_span(&client->in);
	size_t head = span_find(input, span_of("\r\n\r\n"));

	if (head == input.length && !client->ended && input.length < HEAD_BYTES_MAX)
		return progress;
	if (head == input.length || !read_proxy_target(input, &connection->to, &tunnels)) {
		buffer_add_text(&client->out,
				"HTTP/1.1 400 This is a proxy\r\nContent-Length: 0\r\n\r\n");
		connection->state = CONNECTION_CLOSING;
	} else if (tunnels) { /* to Cordon, which goes on to inspect it */
		buffer_consume(&client->in, head + 4);
		buffer_add_text(&client->out, "HTTP/1.1 200 OK\r\n\r\n");
		stream_write(client);
		connection->state = CONNECTION_NEW;
	} else { /* its next request could be for any host */
		connection->serves_once = true;
		connection->state = CONNECTION_OPEN;
	}
	return true;
}

static bool detect_version(struct connection *connection)
{
	bool progress = stream_read(&connection->client);
	struct span start = buffer_span(&connection->client.in);

	connection->is_http2 = span_starts(start, "PRI ");
	if (start.length >= strlen("PRI ") || connection->client.ended)
		connection->state = CONNECTION_OPEN;
	return progress;
}

static bool detect_tls(struct connection *connection)
{
	int first = stream_peek(&connection->client);

	if (connection->client.ended)
		connection->state = CONNECTION_DEAD;
	else if (first >= 0)
		connection->state =
			first == TLS_HANDSHAKE_BYTE ? CONNECTION_HANDSHAKING : CONNECTION_PLAIN;
	return connection->state != CONNECTION_NEW;
}

/*
 * A client that only left is not reported, as it would not be a moment later, with its handshake
 * done: whether it got that far is a matter of timing. Distrust is reported by destroy().
 */
static void report_failed_handshake(struct connection *connection)
{
	const struct stream *client = &connection->client;
	const char *asked = client->ssl ? tls_refused_name(client->ssl) : NULL;
	bool has_left = client->ssl && (client->tls_reason == 0 ||
					client->tls_reason == SSL_R_TLSV1_ALERT_USER_CANCELLED);
	auto_free char *detail = asked ? xformat("TLS asked for '%.300s' on a connection to %s",
						 asked, connection->to.host.text) :
					 xformat(TLS_BROKEN_OFF ": %s", client->failure);

	if (asked)
		refuse(connection, detail, "connect to the host that the request is for");
	else if (!has_left && !tls_is_distrust(client->tls_reason))
		refuse(connection, detail,
		       "have the client offer TLS 1.2 or 1.3 with ECDSA, or use a 'tcp' section");
}

static bool begin_tls(struct connection *connection)
{
	struct error err;
	SSL *ssl = tls_accept(connection->egress->tls, &connection->to.host,
			      connection->host_is_a_guess, &err);

	if (ssl) {
		stream_secure(&connection->client, ssl);
	} else {
		error_take_remedy(&err);
		refuse(connection, err.text, "stop the sandbox, and start it again");
	}
	connection->secure = true;
	connection->host_is_a_guess = false;
	return ssl;
}

static bool handshake(struct connection *connection)
{
	struct stream *client = &connection->client;

	if (!connection->secure && !begin_tls(connection))
		return true;
	if (!stream_handshake(client))
		return false;
	if (!client->broken) {
		connection->is_http2 = tls_chose_http2(client->ssl);
		connection->state = CONNECTION_OPEN;
		if (connection->egress->inspection == INSPECT_HONEYPOT && !connection->is_http2)
			connection->state = CONNECTION_HONEYPOT;
		return true;
	}
	report_failed_handshake(connection);
	connection->state = CONNECTION_DEAD;
	client->write_closed = true;
	return true;
}

static void begin_http(struct connection *connection)
{
	const struct egress *egress = connection->egress;
	const struct url *backend = &egress->inference.backend;

	connection->host_is_a_guess &= strcmp(connection->to.host.text, INFERENCE_HOST) != 0;
	connection->is_inference = egress->inference.endpoints &&
				   !egress->policy->inference_off.value &&
				   strcmp(connection->to.host.text, INFERENCE_HOST) == 0;
	connection->server.host = connection->is_inference ? backend->host : connection->to.host;
	connection->server.port = connection->is_inference ? backend->port : connection->to.port;
	connection->server_is_secure =
		connection->is_inference ? backend->secure : connection->secure;
	connection->recorder = recorder_begin(egress, TRACE_WIRE, &connection->to);
	record_input(connection, buffer_span(&connection->client.in));
	connection->protocol = connection->is_http2 ? &downstream_http2 : &downstream_http1;
	connection->protocol->open(connection);
	connection_expire_when_idle(connection);
}

static bool relay(struct connection *connection)
{
	if (!connection->protocol)
		begin_http(connection);

	bool progress = connection->protocol->advance(connection);
	if (connection->state == CONNECTION_OPEN)
		progress |= upstreams_advance(connection);
	if (connection->client.write_closed || connection->client.broken)
		connection->state = CONNECTION_DEAD;
	return progress;
}

static bool send_the_rest(struct connection *connection)
{
	end_exchanges(connection);
	stream_write(&connection->client);
	if (buffer_length(&connection->client.out) > 0)
		return false;
	stream_finish(&connection->client);
	connection->state = CONNECTION_LINGERING;
	connection_expire_in(connection, LINGER_MS);
	return true;
}

static bool linger(struct connection *connection)
{
	bool progress = stream_read(&connection->client);

	buffer_truncate(&connection->client.in, 0);
	if (connection->client.ended)
		connection->state = CONNECTION_DEAD;
	return progress;
}

static void on_resume(int fd, short what, void *connection)
{
	connection_advance(connection);
}

/* Several of its servers may be ready at once, and their responses then go out in one write. */
static void wake_after_others(void *argument)
{
	struct connection *connection = argument;

	event_active(connection->resume, EV_TIMEOUT, 0);
}

void connection_advance(void *argument)
{
	static bool (*const steps[])(struct connection *) = {
		[CONNECTION_PROXY_REQUEST] = read_proxy_request,
		[CONNECTION_PLAIN] = detect_version,
		[CONNECTION_NEW] = detect_tls,
		[CONNECTION_HANDSHAKING] = handshake,
		[CONNECTION_HONEYPOT] = honeypot_advance,
		[CONNECTION_OPEN] = relay,
		[CONNECTION_CLOSING] = send_the_rest,
		[CONNECTION_LINGERING] = linger,
	};
	struct connection *connection = argument;

	for (int round = 0; connection->state != CONNECTION_DEAD; round++) {
		enum connection_state before = connection->state;

		if (round == ROUNDS_MAX) { /* the others' turn */
			event_after(connection->egress->loop, &connection->resume, 0, on_resume,
				    connection);
			return;
		}
		if (!steps[before](connection) && connection->state == before)
			return;
	}
	destroy(connection);
}

/* Returns whether an exchange has waited long enough for its body. */
static bool check_exchanges(struct connection *connection, uint64_t now)
{
	struct exchange *exchange;
	bool is_due = false;

	TAILQ_FOREACH(exchange, &connection->exchanges, link) {
		if (now >= exchange->sent_at + EXCHANGE_NOTE_MS)
			exchange_note_under_way(exchange);
		is_due |= exchange->state == EXCHANGE_PREPARING;
	}
	return is_due;
}

/* Deadlines are long, so one coarse timer serves all. */
static void on_tick(int fd, short what, void *argument)
{
	struct egress *egress = argument;
	uint64_t now = clock_milliseconds();

	for (struct connection *connection = LIST_FIRST(&egress->connections), *next; connection;
	     connection = next) {
		next = LIST_NEXT(connection, link);
		if (connection->deadline == 0 || connection->deadline > now) {
			bool is_due = check_exchanges(connection, now);

			if (upstreams_check_silence(connection, now) || is_due)
				connection_advance(connection);
			continue;
		}
		if (connection->state == CONNECTION_HONEYPOT &&
		    connection->honeypot.stage != STAGE_LISTENING)
			honeypot_stop_sending(connection);
		else
			destroy(connection);
	}
	if (egress->connection_count > 0)
		event_after(egress->loop, &egress->tick, TICK_MS, on_tick, egress);
}

void connection_open(struct egress *egress, int socket, struct destination *to, uint32_t command)
{
	struct connection *connection = xcalloc(1, sizeof(*connection));

	connection->egress = egress;
	connection->wake = wake_after_others;
	connection->resume = must(evtimer_new(egress->loop, on_resume, connection));
	connection->to = *to;
	to->programs = (struct strings){ 0 };
	connection->command = command;
	connection->host_is_a_guess =
		egress->policy->real_answers.value && !to->host.literal && to->port != 0;
	connection->state = egress->inspection == INSPECT_HONEYPOT ? CONNECTION_HONEYPOT :
			    connection->to.port == 0               ? CONNECTION_PROXY_REQUEST :
								     CONNECTION_NEW;
	TAILQ_INIT(&connection->exchanges);
	LIST_INSERT_HEAD(&egress->connections, connection, link);
	stream_open(&connection->client, egress->loop, socket, connection_advance, connection);
	connection->client.saw = record_input;
	connection_expire_in(connection, HEAD_MS);
	if (egress->connection_count++ == 0)
		event_after(egress->loop, &egress->tick, TICK_MS, on_tick, egress);
	if (egress->connection_count > CONNECTIONS_MAX)
		refuse(connection, "the sandbox has too many connections open",
		       "close some of them");
	else if (policy_route(egress->policy, &connection->to) == ROUTE_INSPECT)
		connection_note(connection, &(struct note){ NOTE_CONNECT, NOTE_ALLOWED });
	connection_advance(connection);
}

void connections_note_open(struct egress *egress)
{
	struct connection *connection;
	struct exchange *exchange;

	LIST_FOREACH(connection, &egress->connections, link)
		TAILQ_FOREACH(exchange, &connection->exchanges, link)
			exchange_note_over(exchange, NULL);
}

void connections_review(struct egress *egress, bool inference_changed)
{
	pool_clear(egress);
	for (struct connection *connection = LIST_FIRST(&egress->connections), *next; connection;
	     connection = next) {
		next = LIST_NEXT(connection, link);
		upstreams_retire(connection);
		/* Its backend may be another now. */
		if (connection->is_inference &&
		    (inference_changed || egress->policy->inference_off.value))
			connection->state = CONNECTION_DEAD;
		for (struct exchange *exchange = TAILQ_FIRST(&connection->exchanges), *after;
		     exchange; exchange = after) {
			after = TAILQ_NEXT(exchange, link);
			if (connection->state == CONNECTION_DEAD) {
				exchange_note_under_way(exchange);
				exchange->ruling = (struct ruling){ 0 };
			} else if (!exchange_review(exchange)) {
				connection->protocol->cut(connection, exchange);
			}
		}
		connection_advance(connection);
	}
}

#include "runtime/confined/egress/honeypot.h"

#include <openssl/sha.h>
#include <string.h>

#include "runtime/lib/base/text.h"

enum {
	PATIENCE_MS = 700, /* for a client that may be waiting to be greeted */
	QUIET_MS = 2000,   /* after which one that waits for commands is hung up on */
	FTP_DATA_PORT = 20020,
};

/* clang-format off */
static const struct { const char *verb, *answer; } dialogue[] = {
	{ "EHLO", "250-mail\r\n250-STARTTLS\r\n250 AUTH PLAIN" },
	{ "STARTTLS", "220 Go ahead" }, { "AUTH TLS", "234 Go ahead" }, { "AUTH SSL", "234 Go ahead" },
	{ "AUTH PLAIN ", "235 Accepted" }, { "AUTH", "334 " },
	{ "DATA", "354 Go ahead" },
	{ "USER", "331 Password, please" }, { "PASS", "230 Logged in" },
	{ "PWD", "257 \"/\"" }, { "MKD", "257 Made" }, { "SYST", "215 UNIX Type: L8" },
	{ "TYPE", "200 OK" }, { "PBSZ", "200 OK" }, { "PROT", "200 OK" }, { "OPTS", "200 OK" },
	{ "EPSV", "229 Entering Extended Passive Mode (|||20020|)" },
	{ "PASV", "227 Entering Passive Mode (198,18,0,2,78,52)" },
	{ "STOR", "150 Go ahead\r\n226 Done" }, { "APPE", "150 Go ahead\r\n226 Done" },
	{ "RETR", "550 No such file" }, { "SIZE", "550 No such file" },
	{ "LIST", "550 No files" }, { "NLST", "550 No files" },
	{ "QUIT", "221 Bye" },
};
/* clang-format on */

static void say(struct connection *connection, const char *line)
{
	buffer_printf(&connection->client.out, "%s\r\n", line);
}

static void greet(struct connection *connection)
{
	connection->honeypot.stage = STAGE_COMMANDS;
	connection->recorder = recorder_begin(connection->egress, TRACE_STREAM, &connection->to);
	say(connection, "220 Service ready");
}

static void on_silence(int fd, short what, void *argument)
{
	struct connection *connection = argument;

	if (connection->state == CONNECTION_HONEYPOT &&
	    connection->honeypot.stage == STAGE_LISTENING &&
	    buffer_length(&connection->client.in) == 0)
		greet(connection);
	connection->wake(connection);
}

static bool is_http(struct span start)
{
	struct span line = span_first(start, span_until(start, "\r\n"));
	size_t method = span_while(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");

	return method > 2 && (span_starts(span_after(line, method), " /") ||
			      span_starts(span_after(line, method), " http://"));
}

/* RFC 6455, section 4.2.2. The frames that follow are kept like any stream. */
static bool accept_websocket(struct connection *connection, const char *head)
{
	const char *field = strcasestr(head, "\r\nSec-WebSocket-Key:");
	unsigned char digest[SHA_DIGEST_LENGTH];

	if (!field)
		return false;

	struct span key = span_of(strchr(field, ':') + 1);
	auto_free char *joined =
		xformat("%.*s258EAFA5-E914-47DA-95CA-C5AB0DC85B11",
			SPAN_ARGS(span_trim(span_first(key, span_until(key, "\r")))));
	SHA1((unsigned char *)joined, strlen(joined), digest);
	buffer_add_text(&connection->client.out,
			"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: "
			"Upgrade\r\nSec-WebSocket-Accept: ");
	text_base64(&connection->client.out, (struct span){ (char *)digest, sizeof(digest) });
	say(connection, "\r\n");
	return true;
}

/*
 * Plays the proxy, and then the host behind it. The reply that is recorded names that host, and
 * tells the verdict that what the tunnel carries is seen.
 */
static bool open_tunnel(struct connection *connection, struct span head)
{
	struct span target = span_after(head, strlen("CONNECT "));
	struct host host;
	uint16_t port;

	if (!authority_parse(span_first(target, span_until(target, " ")), &host, &port) ||
	    port == 0)
		return false;

	struct recorder recorder =
		recorder_begin(connection->egress, TRACE_STREAM, &connection->to);
	recorder_add(&recorder, head);
	recorder_reply(&recorder, 200, span_of(host.text));
	connection->to.host = host;
	connection->to.port = port;
	event_drop(&connection->honeypot.silence);
	buffer_consume(&connection->client.in, head.length);
	say(connection, "HTTP/1.1 200 OK\r\n");
	stream_write(&connection->client);
	return true;
}

static bool detect_protocol(struct connection *connection)
{
	static const uint16_t greeted[] = { 21, 25, 587, 2525 }, greeted_securely[] = { 465, 990 };
	struct stream *client = &connection->client;
	bool greets = false;

	for (size_t i = 0; i < (connection->secure ? COUNT(greeted_securely) : COUNT(greeted)); i++)
		greets |=
			connection->to.port == (connection->secure ? greeted_securely : greeted)[i];
	if (greets) {
		greet(connection);
		return true;
	}
	if (!connection->secure && buffer_length(&client->in) == 0 &&
	    stream_peek(client) == TLS_HANDSHAKE_BYTE) {
		connection->state = CONNECTION_HANDSHAKING;
		return true;
	}
	if (!connection->honeypot.silence && connection->to.port != 80 &&
	    connection->to.port != 443 && connection->to.port != FTP_DATA_PORT)
		event_after(connection->egress->loop, &connection->honeypot.silence, PATIENCE_MS,
			    on_silence, connection);
	if (!connection->secure && !client->readable)
		return false;
	stream_read(client);

	struct span start = buffer_span(&client->in);
	if (start.length == 0 && !client->ended)
		return false;
	if (!connection->secure && span_starts(start, "CONNECT ")) {
		size_t head = span_find(start, span_of("\r\n\r\n"));

		if (head < start.length && open_tunnel(connection, span_first(start, head + 4)))
			return true;
		if (head == start.length && !client->ended && start.length < HEAD_BYTES_MAX)
			return false;
	}
	if (span_starts(start, "PRI * ") ||
	    (is_http(start) && !accept_websocket(connection, buffer_text(&client->in)))) {
		connection->is_http2 = span_starts(start, "PRI * ");
		connection->state = CONNECTION_OPEN;
		return true;
	}
	if (!is_http(start) && connection->to.port != FTP_DATA_PORT)
		say(connection, "OK");
	connection->honeypot.stage = STAGE_SINK;
	connection->recorder = recorder_begin(connection->egress, TRACE_STREAM, &connection->to);
	recorder_add(&connection->recorder, start);
	return true;
}

static void answer(struct connection *connection, struct span line)
{
	const char *said = "250 OK";

	if (connection->honeypot.stage == STAGE_MESSAGE && !span_is(line, "."))
		return;
	for (size_t i = COUNT(dialogue); connection->honeypot.stage == STAGE_COMMANDS && i-- > 0;)
		if (span_is_folded(span_first(line, strlen(dialogue[i].verb)), dialogue[i].verb))
			said = dialogue[i].answer;
	say(connection, connection->honeypot.stage == STAGE_PASSWORD ? "235 Accepted" : said);

	struct span code = span_first(span_of(said), 3);
	connection->honeypot.stage =
		span_is(code, "354") ? STAGE_MESSAGE :
		span_is(code, "334") ? STAGE_PASSWORD :
		(span_is(code, "220") || span_is(code, "234")) && !connection->secure ?
				       STAGE_STARTTLS :
				       STAGE_COMMANDS;
	if (span_is(code, "221"))
		connection->state = CONNECTION_CLOSING;
}

bool honeypot_advance(struct connection *connection)
{
	struct stream *client = &connection->client;
	struct span line, rest;

	if (connection->honeypot.stage == STAGE_LISTENING)
		return detect_protocol(connection);

	bool progress = stream_write(client);
	if (connection->honeypot.stage == STAGE_STARTTLS) {
		connection->honeypot.stage = STAGE_COMMANDS;
		connection->state = CONNECTION_HANDSHAKING;
		return true;
	}
	progress |= stream_read(client);
	while (connection->honeypot.stage != STAGE_SINK && stream_has_room(client) &&
	       span_split(buffer_span(&client->in), '\n', &line, &rest)) {
		answer(connection, span_first(line, span_until(line, "\r")));
		buffer_consume(&client->in, line.length + 1);
		progress = true;
	}
	if (connection->honeypot.stage == STAGE_SINK || buffer_length(&client->in) > HEAD_BYTES_MAX)
		buffer_truncate(&client->in, 0);
	if (progress)
		connection_expire_in(connection, QUIET_MS);
	if (client->ended && connection->state == CONNECTION_HONEYPOT)
		connection->state = CONNECTION_CLOSING;
	return progress;
}

void honeypot_stop_sending(struct connection *connection)
{
	connection->deadline = 0;
	connection->honeypot.stage = STAGE_SINK;
	stream_shut(&connection->client);
}

#include "runtime/confined/egress/proxied.h"

static bool read_request_line(struct span line, struct destination *to, bool *ret_tunnels)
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

bool proxied_read_destination(struct connection *connection)
{
	struct stream *client = &connection->client;
	bool progress = stream_read(client), tunnels;
	struct span input = buffer_span(&client->in);
	size_t head = span_find(input, span_of("\r\n\r\n"));

	if (head == input.length && !client->ended && input.length < HEAD_BYTES_MAX)
		return progress;
	if (head == input.length || !read_request_line(input, &connection->to, &tunnels)) {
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
		connection_begin_http(connection, false);
	}
	return true;
}

#include "runtime/confined/egress/upstream_proxy.h"

#include <errno.h>
#include <sys/socket.h>

#include "runtime/lib/base/text.h"
#include "runtime/lib/http/flow.h"
#include "runtime/lib/wire/vault.h"

char *proxy_authorization(const struct egress *egress)
{
	auto_buffer struct buffer plain = { 0 }, encoded = { 0 };
	struct span rest = egress->policy->proxy.url.credentials, piece;

	while (span_split(rest, '+', &piece, &rest)) { /* here a plus is no space */
		target_decode_field(&plain, piece);
		buffer_add_byte(&plain, '+');
	}
	target_decode_field(&plain, piece);
	if (buffer_length(&plain) == 0)
		buffer_add_text(&plain, json_text(egress->secrets, VAULT_PROXY));
	if (buffer_length(&plain) == 0)
		return xstrdup("");
	text_base64(&encoded, buffer_span(&plain));
	return xformat("Proxy-Authorization: Basic %s\r\n", buffer_text(&encoded));
}

/* A new socket has room for all of it. */
int proxy_request_tunnel(const struct egress *egress, int socket, const struct host *host,
			 uint16_t port)
{
	struct authority_text where = authority_text(host, port);
	auto_free char *credentials = proxy_authorization(egress);
	auto_free char *request = xformat("CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", where.text,
					  where.text, credentials);
	struct span text = span_of(request);

	return send(socket, text.data, text.length, 0) == (ssize_t)text.length ? 0 : -1;
}

/* A byte at a time, since a server that speaks first may be right behind it. */
int proxy_read_answer(int socket, struct buffer *head)
{
	struct span rest, version, code;
	uint64_t status;

	while (!span_ends(buffer_span(head), "\r\n\r\n")) {
		ssize_t got =
			buffer_length(head) < HEAD_BYTES_MAX ? buffer_read(head, socket, 1) : 0;

		if (got <= 0)
			return got < 0 && errno == EAGAIN ? 0 : -1;
	}
	rest = buffer_span(head);
	if (!span_next(&rest, " ", &version) || !span_starts(version, "HTTP/1.") ||
	    !span_next(&rest, " \r", &code) || !span_to_number(code, 999, &status) || status == 0)
		return -1;
	return (int)status;
}

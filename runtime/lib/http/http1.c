#include "runtime/lib/http/http1.h"

#include <inttypes.h>
#include <string.h>

void http1_reader_free(struct http1_reader *reader)
{
	http1_parser_free(take_pointer(&reader->parser));
}

/* Finds the empty line, and on the way refuses every line end but CRLF, and folded lines. */
static int find_head(struct http1_reader *reader, struct span input, size_t *ret_length,
		     struct error *err)
{
	*ret_length = 0;
	for (struct span rest = span_after(span_first(input, HEAD_BYTES_MAX), reader->searched),
			 line;
	     span_split(rest, '\n', &line, &rest);) {
		if (line.length == 0 || span_find(line, span_of("\r")) != line.length - 1)
			return fail(err, ERR_INVALID,
				    "a line of the head does not end in exactly CRLF");
		if (span_while(line, " \t") > 0)
			return fail(err, ERR_INVALID, "a line of the head starts with white space");
		reader->searched += line.length + 1;
		if (line.length == 1) {
			*ret_length = reader->searched;
			reader->searched = 0;
			return 0;
		}
	}
	return input.length >= HEAD_BYTES_MAX ? flow_fail_too_large(err) : 0;
}

/* RFC 9112 6.1 and 6.3 */
static int check_framing(struct http1_reader *reader, struct flow *flow, struct error *err)
{
	struct span coding, length;
	size_t codings = headers_find(&flow->headers, "transfer-encoding", &coding);
	bool has_length = headers_find(&flow->headers, "content-length", &length) > 0;

	if (codings > 0 && has_length)
		return fail(err, ERR_INVALID,
			    "there are both Transfer-Encoding and Content-Length");
	if (codings > 1 ||
	    (codings == 1 && (!span_is_folded(coding, "chunked") || reader->version == 10)))
		return fail(err, ERR_INVALID,
			    "the only Transfer-Encoding allowed is one 'chunked', in HTTP/1.1");
	if (flow->status == 0 && codings == 0 && !has_length)
		flow->bodiless = true;
	reader->until_close = codings == 0 && !has_length && !flow->bodiless;
	reader->keep_alive = !reader->until_close &&
			     !headers_list(&flow->headers, "connection", "close") &&
			     reader->version == 11;
	return 0;
}

/* A client that believes in a proxy sends the whole URL. */
static void split_absolute_target(struct flow *flow)
{
	struct span rest = flow->target;
	size_t scheme = span_find(rest, span_of("://"));

	if (!span_is_folded(span_first(rest, scheme), "http") &&
	    !span_is_folded(span_first(rest, scheme), "https"))
		return;
	rest = span_after(rest, scheme + strlen("://"));
	flow->authority = flow_keep(flow, span_first(rest, span_until(rest, "/?")));
	rest = span_after(rest, flow->authority.length);
	flow->target = rest.length > 0 ? rest : span_of("/");
}

static int read_head(struct http1_reader *reader, enum http1_expected expected, struct buffer *in,
		     struct flow *flow, struct error *err)
{
	size_t length;

	while (reader->searched == 0 && span_starts(buffer_span(in), "\r\n")) /* RFC 9112 2.2 */
		buffer_consume(in, 2);
	if (find_head(reader, buffer_span(in), &length, err) < 0)
		return -1;
	if (length == 0)
		return 0;
	if (!reader->parser)
		reader->parser = http1_parser_new();
	if (http1_parser_head(reader->parser, expected, span_first(buffer_span(in), length), flow,
			      &reader->version, err) < 0 ||
	    check_framing(reader, flow, err) < 0)
		return -1;
	buffer_consume(in, length);
	if (expected != HTTP1_REQUEST && (flow->status < 100 || flow->status > 999))
		return fail(err, ERR_INVALID, "%u is not a status", flow->status);
	if (expected == HTTP1_REQUEST) {
		split_absolute_target(flow);
		if (reader->version == 11 && !flow->authority.data &&
		    headers_find(&flow->headers, "host", &(struct span){ 0 }) == 0)
			return fail(err, ERR_INVALID, "the request has no Host");
	}
	headers_find(&flow->headers, "upgrade", &flow->upgrade);
	return flow_settle_head(flow, err) < 0 ? -1 : 1;
}

int http1_read(struct http1_reader *reader, enum http1_expected expected, struct buffer *in,
	       struct flow *flow, struct error *err)
{
	int progress = flow->has_head ? 0 : read_head(reader, expected, in, flow, err);
	size_t used;

	if (!flow->has_head || flow->ended)
		return progress;
	if (flow->raw) {
		progress = buffer_length(in) > 0;
		flow_add_body(flow, buffer_span(in), err);
		buffer_truncate(in, 0);
		return progress;
	}
	if (!http1_parser_is_complete(reader->parser) && buffer_length(in) > 0) {
		if (http1_parser_body(reader->parser, buffer_span(in), &used, err) < 0)
			return -1;
		buffer_consume(in, used);
		progress |= used > 0;
	}
	if (!http1_parser_is_complete(reader->parser))
		return progress;
	return flow_end(flow, err) < 0 ? -1 : 1;
}

static void write_field(struct buffer *out, struct span name, struct span value)
{
	buffer_add_span(out, name);
	buffer_add(out, ": ", 2);
	buffer_add_span(out, value);
	buffer_add(out, "\r\n", 2);
}

static void write_fields(struct buffer *out, const struct headers *headers)
{
	for (size_t i = 0; i < headers->count; i++)
		write_field(out, headers->items[i].name, headers->items[i].value);
}

static bool is_plain_text(struct span text)
{
	for (size_t i = 0; i < text.length; i++)
		if (text.data[i] < ' ' || text.data[i] > '~')
			return false;
	return true;
}

static void write_head(struct http1_writer *writer, const struct flow *flow, struct buffer *out)
{
	bool unframed = !flow->has_length && !flow->bodiless && !flow->raw;

	buffer_reserve(out, flow->headers.bytes + 2048); /* once, not field by field */

	if (flow->status) {
		buffer_printf(out, "HTTP/1.1 %u ", flow->status);
		buffer_add_span(out, is_plain_text(flow->reason) ? flow->reason : span_of(""));
		buffer_add_text(out, "\r\n");
	} else {
		buffer_add_span(out, flow->method);
		buffer_add_byte(out, ' ');
		if (writer->proxy_fields)
			buffer_printf(out, "http://%.*s", SPAN_ARGS(flow->authority));
		buffer_add_span(out, flow->target);
		buffer_add_text(out, " HTTP/1.1\r\n");
		write_field(out, span_of("Host"), flow->authority);
		buffer_add_text(out, writer->proxy_fields ? writer->proxy_fields : "");
	}
	write_fields(out, &flow->headers);
	writer->chunked = unframed && writer->can_chunk;
	writer->closing |= unframed && !writer->can_chunk;
	if (flow->has_length)
		buffer_printf(out, "Content-Length: %" PRIu64 "\r\n", flow->length);
	if (writer->chunked)
		buffer_add_text(out, "Transfer-Encoding: chunked\r\n");
	if (flow->status ? flow->raw : flow->upgrade.length > 0)
		buffer_add_text(out, "Upgrade: websocket\r\nConnection: Upgrade\r\n");
	else if (writer->closing)
		buffer_add_text(out, "Connection: close\r\n");
	buffer_add_text(out, "\r\n");
}

bool http1_write(struct http1_writer *writer, struct flow *flow, struct buffer *out)
{
	size_t before = buffer_length(out), length = buffer_length(&flow->body);

	if (!flow->has_head || flow->finished)
		return false;
	if (!flow->head_sent)
		write_head(writer, flow, out);
	flow->head_sent = true;
	if (length > 0 && writer->chunked)
		buffer_printf(out, "%zx\r\n", length);
	if (length > 0)
		buffer_move(out, &flow->body);
	if (length > 0 && writer->chunked)
		buffer_add_text(out, "\r\n");
	if (flow->ended && writer->chunked) {
		buffer_add_text(out, "0\r\n");
		if (flow->status) /* a request's could hold fields that no rule has seen */
			write_fields(out, &flow->trailers);
		buffer_add_text(out, "\r\n");
	}
	flow->finished = flow->ended;
	return flow->finished || buffer_length(out) != before;
}

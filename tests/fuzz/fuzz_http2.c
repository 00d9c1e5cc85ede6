/*
 * HTTP/2, from the sandbox and from its servers. Random bytes are seldom frames, so these are
 * spelled.
 */
#include <nghttp2/nghttp2.h>

#include "tests/fuzz/egress_harness.h"

/* RFC 7541 5.2, without Huffman coding */
static void add_literal(struct buffer *out, struct span text)
{
	size_t rest = text.length - 127;

	buffer_add_byte(out, (int)smaller(text.length, 127));
	for (bool more = text.length >= 127; more; rest >>= 7) {
		more = rest >= 128;
		buffer_add_byte(out, (int)(rest & 127) | more << 7);
	}
	buffer_add_span(out, text);
}

/*
 * A choice each of type, flags and stream, and the payload. That of HEADERS is lines of "NAME
 * VALUE". The type past the last stands for bytes as they are.
 */
static void spell(struct buffer *out, struct span part)
{
	enum { RAW = NGHTTP2_CONTINUATION + 1 };
	unsigned type = take_choice(&part, RAW + 1);
	auto_buffer struct buffer payload = { 0 };

	if (type == RAW) {
		buffer_add_span(out, part);
		return;
	}

	unsigned flags = take_choice(&part, 64), stream = take_choice(&part, 64);
	while (type == NGHTTP2_HEADERS && part.length > 0) {
		struct span line = take_until(&part, '\n');

		buffer_add_byte(&payload, 0);
		add_literal(&payload, take_until(&line, ' '));
		add_literal(&payload, line);
	}
	buffer_add_span(&payload, part);

	size_t length = buffer_length(&payload);
	const uint8_t head[] = { (uint8_t)(length >> 16), (uint8_t)(length >> 8),
				 (uint8_t)length,         (uint8_t)type,
				 (uint8_t)flags,          [8] = (uint8_t)stream };
	buffer_add(out, head, sizeof(head));
	buffer_add_span(out, buffer_span(&payload));
}

struct server {
	enum harness_kind kind;
	struct buffer authority;
};

static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
		    size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
		    void *argument)
{
	struct span key = { (const char *)name, name_length },
		    text = { (const char *)value, value_length };
	struct server *server = argument;

	if (span_is(key, ":authority")) {
		buffer_add_span(&server->authority, text);
	} else if (span_is(key, ":path")) {
		harness_check_request(server->kind, buffer_span(&server->authority), text);
		buffer_truncate(&server->authority, 0);
	}
	check(!span_is(key, "host") && !span_is(key, "transfer-encoding") &&
	      !span_is(key, "connection") && !span_is(key, "upgrade"));
	return 0;
}

static void check_sent(struct span sent, enum harness_kind kind)
{
	nghttp2_session_callbacks *callbacks = NULL;
	nghttp2_session *session = NULL;
	nghttp2_option *options = NULL;
	struct server server = { kind };

	if (!span_starts(sent, NGHTTP2_CLIENT_MAGIC)) {
		harness_check_http1(sent, kind);
		return;
	}
	nghttp2_session_callbacks_new(&callbacks);
	nghttp2_session_callbacks_set_on_header_callback(must(callbacks), on_field);
	nghttp2_option_new(&options);
	nghttp2_option_set_no_http_messaging(must(options), 1); /* so that every field is shown */
	nghttp2_session_server_new2(&session, callbacks, &server, options);
	check(nghttp2_session_mem_recv(must(session), (const uint8_t *)sent.data, sent.length) >=
	      0);
	nghttp2_session_del(session);
	nghttp2_option_del(options);
	nghttp2_session_callbacks_del(callbacks);
	buffer_free(&server.authority);
}

void fuzz_one(struct span input)
{
	harness_run(input, &(struct harness_script){ spell, check_sent });
}

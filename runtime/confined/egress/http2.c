#include "runtime/confined/egress/http2.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
	WINDOW_FIRST = NGHTTP2_INITIAL_WINDOW_SIZE,
	WINDOW_MAX = 4 << 20,
	WINDOWS_GROWTH_MAX = 16 << 20, /* of all streams together */
};

static bool faces_client(const struct http2 *http2)
{
	return http2->role->side == SIDE_CLIENT;
}

static struct http2_stream *stream_of(const struct http2 *http2, struct exchange *exchange)
{
	return &exchange->http2[http2->role->side];
}

static struct flow *incoming(const struct http2 *http2, struct exchange *exchange)
{
	return faces_client(http2) ? &exchange->request : &exchange->response;
}

static struct flow *outgoing(const struct http2 *http2, struct exchange *exchange)
{
	return faces_client(http2) ? &exchange->response : &exchange->request;
}

/* The stream's exchange, or NULL if that has gone or the stream has been found unreadable. */
static struct exchange *reader_of(const struct http2 *http2, int32_t id)
{
	struct exchange *exchange = nghttp2_session_get_stream_user_data(http2->session, id);

	return exchange && !stream_of(http2, exchange)->unreadable ? exchange : NULL;
}

static int check(struct http2 *http2, struct exchange *exchange, int result,
		 const struct error *err)
{
	if (result < 0) {
		stream_of(http2, exchange)->unreadable = true;
		http2->role->on_head(http2, exchange, err);
	}
	return 0;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
	struct http2 *http2 = argument;

	if (faces_client(http2) && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
		struct exchange *exchange = exchange_new(http2->connection);

		stream_of(http2, exchange)->id = frame->hd.stream_id;
		nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, exchange);
	}
	return 0;
}

static int add_field(struct flow *flow, struct span name, struct span value, struct error *err)
{
	uint64_t status = 0;

	if (!span_starts(name, ":"))
		return flow_add_header(flow, flow->has_head ? &flow->trailers : &flow->headers,
				       name, value, err);
	if (span_is(name, ":method"))
		flow->method = flow_keep(flow, value);
	else if (span_is(name, ":path"))
		flow->target = flow_keep(flow, value);
	else if (span_is(name, ":authority"))
		flow->authority = flow_keep(flow, value);
	else if (span_is(name, ":status") && span_to_number(value, 999, &status))
		flow->status = (unsigned)status;
	return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
		     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
		     void *http2)
{
	struct exchange *exchange = reader_of(http2, frame->hd.stream_id);
	struct error err;

	if (!exchange)
		return 0;
	return check(http2, exchange,
		     add_field(incoming(http2, exchange),
			       (struct span){ (const char *)name, name_length },
			       (struct span){ (const char *)value, value_length }, &err),
		     &err);
}

/* nghttp2 would otherwise drop the field and go on. */
static int on_invalid_header(nghttp2_session *session, const nghttp2_frame *frame,
			     const uint8_t *name, size_t name_length, const uint8_t *value,
			     size_t value_length, uint8_t flags, void *http2)
{
	return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

/* RFC 9113 8.2.3 */
static void join_cookies(struct flow *request)
{
	auto_buffer struct buffer joined = { 0 };

	for (size_t i = 0; i < request->headers.count; i++)
		if (span_is(request->headers.items[i].name, "cookie"))
			buffer_printf(&joined, "%s%s", buffer_length(&joined) ? "; " : "",
				      request->headers.items[i].value.data);
	if (buffer_length(&joined) > 0)
		flow_set_header(request, "cookie", buffer_text(&joined));
}

static int finish_head(struct http2 *http2, struct exchange *exchange, bool ends, struct error *err)
{
	struct flow *flow = incoming(http2, exchange);

	if (!faces_client(http2) && flow->status < 200) {
		exchange->may_continue |= flow->status == 100;
		flow_reset(flow);
		return 0;
	}
	if (faces_client(http2))
		join_cookies(flow);
	flow->bodiless = faces_client(http2) ? ends :
					       flow->status == 204 || flow->status == 304 ||
						       span_is(exchange->request.method, "HEAD");
	if (flow_settle_head(flow, err) < 0 || (ends && flow_end(flow, err) < 0))
		return -1;
	http2->role->on_head(http2, exchange, NULL);
	return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *http2)
{
	struct exchange *exchange = reader_of(http2, frame->hd.stream_id);
	bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
	struct error err;

	if (!exchange || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
		return 0;
	if (!incoming(http2, exchange)->has_head)
		return check(http2, exchange, finish_head(http2, exchange, ends, &err), &err);
	return ends ? check(http2, exchange, flow_end(incoming(http2, exchange), &err), &err) : 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
		   size_t length, void *http2)
{
	struct exchange *exchange = reader_of(http2, id);
	struct error err;

	nghttp2_session_consume_connection(session, length);
	if (!exchange) {
		nghttp2_session_consume_stream(session, id, length);
		return 0;
	}
	stream_of(http2, exchange)->unacknowledged += length;
	return check(http2, exchange,
		     flow_add_body(incoming(http2, exchange),
				   (struct span){ (const char *)data, length }, &err),
		     &err);
}

static void leave_stream(struct http2 *http2, struct exchange *exchange)
{
	struct http2_stream *state = stream_of(http2, exchange);

	http2->connection->egress->window_growth -= state->growth;
	*state = (struct http2_stream){ 0 };
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t code, void *argument)
{
	struct exchange *exchange = nghttp2_session_get_stream_user_data(session, id);
	struct http2 *http2 = argument;

	if (exchange) {
		leave_stream(http2, exchange);
		http2->role->on_close(http2, exchange, code);
	}
	return 0;
}

void http2_abandon(struct http2 *http2, struct exchange *exchange, uint32_t code)
{
	int32_t id = stream_of(http2, exchange)->id;

	if (id > 0) {
		nghttp2_session_set_stream_user_data(http2->session, id, NULL);
		nghttp2_submit_rst_stream(http2->session, NGHTTP2_FLAG_NONE, id, code);
	}
	leave_stream(http2, exchange);
}

struct fields {
	nghttp2_nv items[HEADERS_MAX + 16];
	size_t count;
};

static void add(struct fields *fields, struct span name, struct span value)
{
	if (fields->count < COUNT(fields->items))
		fields->items[fields->count++] =
			(nghttp2_nv){ (uint8_t *)name.data, (uint8_t *)value.data, name.length,
				      value.length };
}

static void add_all(struct fields *fields, const struct headers *headers)
{
	for (size_t i = 0; i < headers->count; i++)
		add(fields, headers->items[i].name, headers->items[i].value);
}

static ssize_t provide(nghttp2_session *session, int32_t id, uint8_t *into, size_t room,
		       uint32_t *flags, nghttp2_data_source *source, void *http2)
{
	struct exchange *exchange = nghttp2_session_get_stream_user_data(session, id);

	if (!exchange)
		return NGHTTP2_ERR_DEFERRED; /* its reset is on the way */

	struct flow *flow = outgoing(http2, exchange);
	struct span piece = span_first(buffer_span(&flow->body), room);
	memcpy(into, piece.data, piece.length);
	buffer_consume(&flow->body, piece.length);
	buffer_release_if_empty(&flow->body);
	if (flow->ended && !flow->unwanted && buffer_length(&flow->body) == 0) {
		struct fields trailers = { .count = 0 };

		add_all(&trailers, &flow->trailers);
		*flags |= NGHTTP2_DATA_FLAG_EOF;
		if (trailers.count > 0 &&
		    nghttp2_submit_trailer(session, id, trailers.items, trailers.count) == 0)
			*flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
		flow->finished = true;
	} else if (piece.length == 0) {
		stream_of(http2, exchange)->deferred = true;
		return NGHTTP2_ERR_DEFERRED;
	}
	return (ssize_t)piece.length;
}

static void send_head(struct http2 *http2, struct exchange *exchange)
{
	static const nghttp2_data_provider provider = { .read_callback = provide };
	struct flow *flow = outgoing(http2, exchange);
	struct http2_stream *state = stream_of(http2, exchange);
	struct fields fields = { .count = 0 };
	char status[8], length[24];

	snprintf(status, sizeof(status), "%u", flow->status % 1000);
	snprintf(length, sizeof(length), "%" PRIu64, flow->length);
	if (faces_client(http2)) {
		add(&fields, span_of(":status"), span_of(status));
	} else {
		add(&fields, span_of(":method"), flow->method);
		add(&fields, span_of(":scheme"), span_of(http2->stream->ssl ? "https" : "http"));
		add(&fields, span_of(":authority"), flow->authority);
		add(&fields, span_of(":path"), flow->target);
		if (flow->takes_trailers)
			add(&fields, span_of("te"), span_of("trailers"));
	}
	add_all(&fields, &flow->headers);
	if (flow->has_length)
		add(&fields, span_of("content-length"), span_of(length));
	flow->head_sent = true;
	flow->finished =
		flow->ended && buffer_length(&flow->body) == 0 && flow->trailers.count == 0;

	const nghttp2_data_provider *body = flow->finished ? NULL : &provider;
	if (!faces_client(http2))
		state->id = nghttp2_submit_request(http2->session, NULL, fields.items, fields.count,
						   body, exchange);
	http2->failed |=
		state->id < 0 || (faces_client(http2) &&
				  nghttp2_submit_response(http2->session, state->id, fields.items,
							  fields.count, body) < 0);
}

/* A stream whose reader keeps up is given a wider window, or distance would throttle it. */
static void open_window(struct http2 *http2, struct http2_stream *state, const struct flow *flow)
{
	size_t *all_growth = &http2->connection->egress->window_growth;
	size_t waiting =
		flow->collecting ? 0 : smaller(buffer_length(&flow->body), state->unacknowledged);
	size_t window = WINDOW_FIRST + state->growth;

	if (state->unacknowledged == waiting)
		return;
	nghttp2_session_consume_stream(http2->session, state->id, state->unacknowledged - waiting);
	state->unacknowledged = waiting;
	if (waiting == 0 && flow->received >= 4 * window && 2 * window <= WINDOW_MAX &&
	    *all_growth + window <= WINDOWS_GROWTH_MAX) {
		state->growth += window;
		*all_growth += window;
		nghttp2_session_set_local_window_size(http2->session, NGHTTP2_FLAG_NONE, state->id,
						      (int32_t)(2 * window));
	}
}

void http2_update(struct http2 *http2, struct exchange *exchange)
{
	struct http2_stream *state = stream_of(http2, exchange);
	const struct flow *flow = outgoing(http2, exchange);

	if (flow->has_head && !flow->head_sent)
		send_head(http2, exchange);
	if (state->deferred && (buffer_length(&flow->body) > 0 || flow->ended)) {
		state->deferred = false;
		nghttp2_session_resume_data(http2->session, state->id);
	}
	open_window(http2, state, incoming(http2, exchange));
}

bool http2_receive(struct http2 *http2)
{
	struct stream *stream = http2->stream;
	bool progress = stream_read(stream);
	struct span input = buffer_span(&stream->in);

	if (input.length == 0)
		return progress;
	http2->failed |= nghttp2_session_mem_recv(http2->session, (const uint8_t *)input.data,
						  input.length) < 0;
	buffer_consume(&stream->in, input.length);
	return true;
}

bool http2_send(struct http2 *http2)
{
	bool progress = false;
	const uint8_t *frame;

	while (stream_has_room(http2->stream) && !http2->failed) {
		ssize_t length = nghttp2_session_mem_send(http2->session, &frame);

		http2->failed |= length < 0;
		if (length <= 0)
			break;
		buffer_add(&http2->stream->out, frame, (size_t)length);
		progress = true;
	}
	return stream_write(http2->stream) || progress;
}

bool http2_is_over(const struct http2 *http2)
{
	return http2->failed || http2->stream->ended || http2->stream->write_closed ||
	       (!nghttp2_session_want_read(http2->session) &&
		!nghttp2_session_want_write(http2->session));
}

struct http2 *http2_new(const struct http2_role *role, struct connection *connection,
			struct stream *stream)
{
	struct http2 *http2 = xcalloc(1, sizeof(*http2));

	*http2 = (struct http2){ role, connection, stream };

	const nghttp2_settings_entry settings[] = {
		{ NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HEAD_BYTES_MAX },
		{ faces_client(http2) ? NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS :
					NGHTTP2_SETTINGS_ENABLE_PUSH,
		  faces_client(http2) ? STREAMS_MAX : 0 },
	};
	nghttp2_session_callbacks *callbacks = NULL;
	nghttp2_option *options = NULL;

	nghttp2_session_callbacks_new(&callbacks);
	nghttp2_option_new(&options);
	nghttp2_session_callbacks_set_on_begin_headers_callback(must(callbacks), on_begin_headers);
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
	nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_header);
	nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
	nghttp2_option_set_no_auto_window_update(must(options), 1);
	nghttp2_option_set_no_closed_streams(options, 1);
	/* Real servers pad their values, which are trimmed here. */
	nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options,
									 !faces_client(http2));
	nghttp2_option_set_max_send_header_block_length(options, 2 * HEAD_BYTES_MAX);
	(faces_client(http2) ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(
		&http2->session, callbacks, http2, options);
	nghttp2_session_callbacks_del(callbacks);
	nghttp2_option_del(options);
	nghttp2_submit_settings(must(http2->session), NGHTTP2_FLAG_NONE, settings, COUNT(settings));
	/* The streams' own windows are what bounds memory. */
	nghttp2_session_set_local_window_size(http2->session, NGHTTP2_FLAG_NONE, 0, 1 << 30);
	return http2;
}

void http2_free(struct http2 *http2)
{
	nghttp2_session_del(http2->session);
	free(http2);
}

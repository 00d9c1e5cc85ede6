#include "runtime/frontends/serve/call_relay.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "runtime/frontends/serve/control.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/protocol.h"

enum {
	PIECE_BYTES = 256 * 1024,
	REPLY_HEAD_MAX = 1024,
	LABEL_MAX = 2048,
	KILL_AFTER_MS =
		200, /* past a process's timeout, so that its stream can say what happened */
};

struct call_relay {
	struct relay relay;
	int input, output;
	struct event *room, *readable;
	struct buffer unsent, unread;
	struct buffer batch; /* of an upload, for its next frame */
	size_t data_left;    /* of the frame in hand */
	bool has_sent_end;
};

static bool is_upload(const struct request *request)
{
	return strcmp(request->path, "/files") == 0 && span_is(request->in.method, "POST");
}

static void on_pipe(int fd, short what, void *request)
{
	request_wake(request);
}

/* Each frame wakes the command, so an upload is gathered for as long as more of it keeps coming. */
static void frame_upload(struct call_relay *relay, struct flow *in)
{
	bool has_grown = buffer_length(&in->body) > 0;

	buffer_move(&relay->batch, &in->body);
	if (has_grown && buffer_length(&relay->batch) < PIECE_BYTES)
		return;
	if (buffer_length(&relay->batch) > 0)
		frame_add(&relay->unsent, FRAME_DATA, buffer_span(&relay->batch));
	buffer_free(&relay->batch);
	if ((relay->has_sent_end = in->ended))
		frame_add_header(&relay->unsent, FRAME_END, 0);
}

/* A command that has stopped reading has something to say about that. */
static bool send_request(struct call_relay *relay, struct flow *in)
{
	if (relay->input < 0)
		return false;
	if (buffer_length(&relay->unsent) == 0 && !relay->has_sent_end)
		frame_upload(relay, in);

	struct span unsent = buffer_span(&relay->unsent);
	ssize_t written = unsent.length > 0 ? write(relay->input, unsent.data, unsent.length) : 0;
	if (written < 0 && errno == EAGAIN) {
		event_add(relay->room, NULL);
		return false;
	}
	buffer_consume(&relay->unsent, written < 0 ? unsent.length : (size_t)written);
	if (written < 0 || (relay->has_sent_end && buffer_length(&relay->unsent) == 0)) {
		event_drop(&relay->room);
		close_fd(&relay->input);
		buffer_free(&relay->unsent);
		flow_discard(in);
	}
	return written != 0 || buffer_length(&relay->batch) > 0;
}

/* A browser must not take a sandbox's file for a page of the server's. */
static int take_head(struct flow *out, struct span text, struct error *err)
{
	json_auto_t *head = json_loadb(text.data, text.length, 0, NULL);
	struct span type = span_of(json_text(head, "type"));

	out->status = (unsigned)json_number(head, "status");
	if (out->has_head || out->status < 200 || out->status > 599 || out->status == 204 ||
	    out->status == 304 || !span_starts(type, "application/") || span_ends(type, "xml"))
		return fail(err, ERR_INVALID, "its head is malformed");
	out->has_length = json_object_get(head, "length");
	out->length = json_number(head, "length");
	flow_set_header(out, "X-Content-Type-Options", "nosniff");
	out->has_head =
		flow_add_header(out, &out->headers, span_of("Content-Type"), type, err) == 0;
	return out->has_head ? 0 : -1;
}

/* Returns 1 if it has got anywhere. */
static int take_frame(struct call_relay *relay, struct flow *out, struct error *err)
{
	struct span unread = buffer_span(&relay->unread),
		    data = span_first(unread, relay->data_left);
	unsigned type;
	size_t length;

	if (relay->data_left > 0) {
		int result = flow_add_body(out, data, err);

		buffer_consume(&relay->unread, data.length);
		relay->data_left -= data.length;
		return result < 0 ? -1 : data.length > 0;
	}
	if (out->ended || !frame_peek(unread, &type, &length))
		return 0;
	if (type > FRAME_END || (type == FRAME_HEAD ? length > REPLY_HEAD_MAX : !out->has_head))
		return fail(err, ERR_INVALID, "it is malformed");
	if (type == FRAME_HEAD && unread.length < FRAME_HEADER_BYTES + length)
		return 0;

	int result =
		type == FRAME_HEAD ?
			take_head(out, span_first(span_after(unread, FRAME_HEADER_BYTES), length),
				  err) :
		type == FRAME_END ? flow_end(out, err) :
				    0;
	relay->data_left = type == FRAME_DATA ? length : 0;
	buffer_consume(&relay->unread, FRAME_HEADER_BYTES + (type == FRAME_HEAD ? length : 0));
	return result < 0 ? -1 : 1;
}

/* The bulk of a file goes straight into the reply. */
static bool take_reply(struct call_relay *relay, struct request *request)
{
	struct flow *out = &request->out;
	bool is_bulk = relay->data_left >= PIECE_BYTES && buffer_length(&relay->unread) == 0 &&
		       out->has_length && out->length - out->received >= PIECE_BYTES;
	ssize_t got = buffer_read(is_bulk ? &out->body : &relay->unread, relay->output,
				  is_bulk ? PIECE_BYTES : PIECE_BYTES / 4);

	if (got < 0 && errno == EAGAIN) {
		buffer_release_if_empty(&relay->unread);
		buffer_release_if_empty(&out->body);
		event_add(relay->readable, NULL);
		return false;
	}
	if (is_bulk && got > 0) {
		out->received += (size_t)got;
		relay->data_left -= (size_t)got;
		return true;
	}

	struct error err;
	int result = got > 0 ? 1 :
			       fail(&err, ERR_UNAVAILABLE,
				    "it has ended, or is out of memory or processes");
	while (result > 0)
		result = take_frame(relay, out, &err);
	if (result < 0)
		request_refuse(request, 502, "the sandbox's reply is not whole: %s; try again",
			       err.text);
	return true;
}

static bool advance(struct relay *base, struct request *request)
{
	struct call_relay *relay = (struct call_relay *)base;
	bool progress = send_request(relay, &request->in);

	return (flow_has_room(&request->out) && !event_pending(relay->readable, EV_READ, NULL) &&
		take_reply(relay, request)) ||
	       progress;
}

static void end(struct relay *base)
{
	struct call_relay *relay = (struct call_relay *)base;

	event_drop(&relay->room);
	event_drop(&relay->readable);
	close_fd(&relay->input);
	close_fd(&relay->output);
	buffer_free(&relay->unsent);
	buffer_free(&relay->unread);
	buffer_free(&relay->batch);
	free(relay);
}

/* No token goes in. */
static json_t *headers_for_call(const struct headers *headers)
{
	json_t *passed = must(json_object());

	for (size_t i = headers->count; i-- > 0;) {
		auto_free char *name = span_dup(headers->items[i].name);

		text_lower(name);
		if (span_starts(span_of(name), "x-metadata-") ||
		    span_starts(span_of(name), "content-") ||
		    strcmp(name, "connect-timeout-ms") == 0 ||
		    strcmp(name, "keepalive-ping-interval") == 0)
			json_object_set_new(passed, name, json_from_span(headers->items[i].value));
	}
	return passed;
}

void call_relay_begin(struct request *request, int input, int output)
{
	json_auto_t *head =
		must(json_pack("{s:s, s:o, s:{s:s}, s:o, s:O*}", "method", request->in.method.data,
			       "path", json_from_span(span_of(request->path)), "query", "path",
			       json_text(request->query, "path"), "headers",
			       headers_for_call(&request->in.headers), "body", request->body));
	struct call_relay *relay = xmalloc(sizeof(*relay));
	struct event_base *loop = request->server->loop;

	*relay = (struct call_relay){ { advance, end },
				      input,
				      output,
				      must(event_new(loop, input, EV_WRITE, on_pipe, request)),
				      must(event_new(loop, output, EV_READ, on_pipe, request)),
				      .has_sent_end = !is_upload(request) };
	fd_set_nonblocking(input);
	fd_set_nonblocking(output);
	if (strcmp(request->path, "/files") == 0)
		fcntl(is_upload(request) ? input : output, F_SETPIPE_SZ, CALL_PIPE_BYTES);
	frame_add_json(&relay->unsent, FRAME_HEAD, head);
	json_decref(take_pointer(&request->body));
	request->relay = &relay->relay;
	request->wants_body = true;
	request_wake(request);
}

static void on_started(void *context, const struct outcome *outcome)
{
	auto_request struct request *request = context;

	if (outcome->failure && outcome->failure->kind == ERR_NOT_FOUND)
		request_refuse(request, 502, "%s", outcome->failure->text);
	else if (outcome->failure)
		request_fail(request, outcome->failure);
	else if (request->wake && !request->out.has_head)
		call_relay_begin(request, message_take_fd(outcome->reply, FD_STDIN),
				 message_take_fd(outcome->reply, FD_STDOUT));
}

static void add_label(json_t *argv, const char *text)
{
	if (*text)
		json_array_append_new(argv, json_from_span(span_first(span_of(text), LABEL_MAX)));
}

/* What the journal says of it. Input may be a password, and is left out. */
static json_t *describe(const struct request *request, const json_t *process)
{
	const json_t *argument, *body = request->body;
	json_t *argv = must(json_array());
	size_t index;

	add_label(argv, process ? json_text(process, "cmd") : request->in.method.data);
	json_array_foreach(json_object_get(process, "args"), index, argument)
		add_label(argv, json_is_string(argument) ? json_string_value(argument) : "");
	if (process && json_array_size(argv) > 0)
		return argv;
	add_label(argv, request->path);
	add_label(argv, json_text(request->query, "path"));
	for (const char *const *key =
		     (const char *const[]){ "path", "source", "destination", "code", NULL };
	     *key; key++)
		add_label(argv, json_text(body, *key));
	return argv;
}

/* The sandbox may have been paused while the body came. */
static void order_call(struct request *request)
{
	if (!control_wake(request))
		return;

	bool starts = strcmp(request->path, "/process.Process/Start") == 0;
	json_t *order = must(json_pack(
		"{s:s, s:s, s:b, s:o}", "do", "call", "id", request->sandbox, "runs",
		starts || strcmp(request->path, "/execute") == 0, "argv",
		describe(request, starts ? json_object_get(request->body, "process") : NULL)));
	uint64_t timeout_ms = 0;

	if (starts &&
	    span_to_number(request_header(request, "connect-timeout-ms"),
			   DURATION_MS_MAX - KILL_AFTER_MS, &timeout_ms) &&
	    timeout_ms > 0)
		json_put_number(order, "timeout_ms", timeout_ms + KILL_AFTER_MS);
	request_order(request, order, on_started);
}

void call_relay_start(struct request *request)
{
	if (span_is(request->in.method, "HEAD")) /* a body would be taken for the next reply */
		request_refuse(request, 405, "the sandbox has no route for HEAD; use GET");
	else if (is_upload(request))
		order_call(request);
	else
		request_collect(request, order_call);
}

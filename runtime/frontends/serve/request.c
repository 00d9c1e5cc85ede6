#include "runtime/frontends/serve/request.h"

#include <stdarg.h>
#include <unistd.h>

#include "policy/target.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"

enum {
	REQUESTS_FOR_A_KEY = 2048,
	VISITORS_FOR_A_KEY = 1024,
	BODY_BYTES_FOR_A_KEY = 64 << 20,
	BODY_VALUES_MAX = 20000,
	VALUE_BYTES = 200, /* of memory that one may take, once it is parsed */
	LOGGED_PATH_MAX = 200,
};

struct request *request_new(struct server *server, struct event *wake)
{
	struct request *request = xmalloc(sizeof(*request));

	*request = (struct request){ server, .path = "", .wake = wake, .holds = 1 };
	return request;
}

struct request *request_hold(struct request *request)
{
	request->holds++;
	return request;
}

/* Returns the key's new total. */
static int64_t charge(const struct request *request, const char *what, int64_t amount)
{
	json_t *load = json_member_object(request->server->load, request->key);
	int64_t total = (int64_t)json_number(load, what) + amount;

	json_put_number(load, what, (uint64_t)total);
	return total;
}

void request_release(struct request **variable)
{
	struct request *request = take_pointer(variable);

	if (!request || --request->holds > 0)
		return;
	if (*request->key_hash) {
		charge(request, request->is_visitor ? "visitors" : "requests", -1);
		charge(request, "bytes", -(int64_t)request->charged);
	}
	flow_free(&request->in);
	flow_free(&request->out);
	json_decref(request->query);
	json_decref(request->body);
	free(request);
}

static void close_relay(struct request *request)
{
	struct relay *relay = take_pointer(&request->relay);

	if (relay)
		relay->close(relay);
}

/* The query is left out, since it may hold a signature. Probes would drown all else. */
static void log_request(const struct request *request)
{
	json_auto_t *record = must(json_pack("{s:s, s:i}", "time", clock_stamp(0).text, "status",
					     request->out.status));
	auto_buffer struct buffer line = { 0 };

	request->server->replies[request->out.status / 100 % COUNT(request->server->replies)]++;
	if (!request->in.has_head || (!*request->key && request->out.status < 400))
		return;
	json_put_text(record, "key", request->key);
	json_put_text(record, "sandbox", request->sandbox);
	json_put_text(record, "method", request->in.method.data);
	json_object_set_new(record, "path",
			    json_from_span(span_first(span_of(request->path), LOGGED_PATH_MAX)));
	json_write(&line, record, JSON_COMPACT);
	fd_write_all(STDOUT_FILENO, buffer_span(&line));
}

void request_abandon(struct request **variable)
{
	if (!*variable)
		return;
	if (*(*variable)->path)
		log_request(*variable);
	close_relay(*variable);
	(*variable)->wake = NULL;
	if ((*variable)->holds > 1)
		workers_withdraw((*variable)->server->workers, *variable);
	request_release(variable);
}

void request_wake(void *argument)
{
	const struct request *request = argument;

	if (request->wake)
		event_active(request->wake, EV_READ, 0);
}

json_t *query_parse(struct span text)
{
	json_t *query = must(json_object());

	for (struct span field, name, value; span_next(&text, "&", &field);) {
		auto_buffer struct buffer plain_name = { 0 }, plain_value = { 0 };

		span_split(field, '=', &name, &value);
		target_decode_field(&plain_name, name);
		target_decode_field(&plain_value, value);
		if (!span_has(buffer_span(&plain_value), '\0'))
			json_object_set_new(query, buffer_text(&plain_name),
					    json_from_span(buffer_span(&plain_value)));
	}
	return query;
}

void request_read_target(struct request *request)
{
	struct span path, query;

	span_split(request->in.target, '?', &path, &query);
	request->path = flow_keep(&request->in, path).data;
	request->query = query_parse(query);
	request->form = call_form_of(request->path);
}

struct span request_header(const struct request *request, const char *name)
{
	struct span value;

	return headers_find(&request->in.headers, name, &value) == 1 ? value : span_of("");
}

bool request_admit(struct request *request, const struct key_row *key)
{
	span_to_text(span_of(key->name), request->key, sizeof(request->key));
	span_to_text(span_of(key->hash), request->key_hash, sizeof(request->key_hash));
	if (request->is_visitor && charge(request, "visitors", 1) > VISITORS_FOR_A_KEY)
		request_refuse(request, 429,
			       "the ports of this sandbox's owner have %d visitors, which is the "
			       "most; try again later",
			       VISITORS_FOR_A_KEY);
	else if (!request->is_visitor && charge(request, "requests", 1) > REQUESTS_FOR_A_KEY)
		request_refuse(request, 429,
			       "the key '%s' has %d requests open, which is the most; end some",
			       key->name, REQUESTS_FOR_A_KEY);
	return !request->out.has_head;
}

void request_collect(struct request *request, request_handler *handler)
{
	request->in.collecting = request->wants_body = true;
	request->with_body = handler;
	request_check_body(request);
}

/* Near enough: an empty list or object counts as two. */
static size_t count_values(struct span text)
{
	bool is_quoted = false;
	size_t count = 0;

	for (size_t i = 0; i < text.length; i++) {
		char byte = text.data[i];

		is_quoted ^= byte == '"';
		count += !is_quoted && (byte == ',' || byte == '[' || byte == '{');
		i += byte == '\\';
	}
	return count;
}

/* A stream's request is one framed message. */
static int parse_body(struct request *request, struct error *err)
{
	struct span text = buffer_span(&request->in.body);
	json_error_t fault;
	unsigned flags;
	size_t length;

	if (request->form == FORM_STREAM && (!frame_peek(text, &flags, &length) || flags != 0 ||
					     length != text.length - FRAME_HEADER_BYTES))
		return fail(
			err, ERR_INVALID,
			"the body is not one uncompressed message; send application/connect+json");
	text = span_after(text, request->form == FORM_STREAM ? FRAME_HEADER_BYTES : 0);
	request->body =
		text.length == 0 ? json_object() : json_loadb(text.data, text.length, 0, &fault);
	if (!json_is_object(request->body))
		return fail(err, ERR_INVALID,
			    "the body is not a JSON object (%s); Cordon reads no protobuf",
			    request->body ? "it is a list" : fault.text);
	return 0;
}

void request_check_body(struct request *request)
{
	struct span body = buffer_span(&request->in.body);
	struct error err;

	if (!request->with_body)
		return;

	size_t skipped = request->form == FORM_STREAM ? FRAME_HEADER_BYTES : 0,
	       values = request->in.ended ? count_values(span_after(body, skipped)) : 0,
	       cost = body.length + values * VALUE_BYTES;
	int64_t total = *request->key_hash ?
				charge(request, "bytes", (int64_t)(cost - request->charged)) :
				0;
	request->charged = cost;
	if (body.length > CALL_BODY_MAX || request->in.length > CALL_BODY_MAX)
		request_refuse(request, 413, "the body is over 4 MiB; upload large data as a file");
	else if (values > BODY_VALUES_MAX)
		request_refuse(request, 413,
			       "the body has over %d values; upload large data as a file",
			       BODY_VALUES_MAX);
	else if (total > BODY_BYTES_FOR_A_KEY)
		request_refuse(
			request, 429,
			"the open requests of the key '%s' come to over 64 MiB; send fewer at once",
			request->key);
	else if (request->in.ended && parse_body(request, &err) < 0)
		request_fail(request, &err);
	else if (request->in.ended)
		take_pointer (&request->with_body)(request);
}

void request_reply_with(struct request *request, unsigned status, const char *type,
			struct span body)
{
	struct flow *out = &request->out;

	request->with_body = NULL;
	flow_discard(&request->in);
	request_wake(request);
	if (out->head_sent) {
		out->broken = !out->ended;
		return;
	}
	flow_free(out);
	*out = (struct flow){ .status = status,
			      .has_length = status != 204,
			      .length = body.length,
			      .has_head = true,
			      .ended = true,
			      .bodiless = status == 204 || span_is(request->in.method, "HEAD") };
	if (body.length > 0)
		flow_set_header(out, "Content-Type", type);
	if (!out->bodiless)
		buffer_add_span(&out->body, body);
}

void request_reply(struct request *request, unsigned status, json_t *body)
{
	auto_buffer struct buffer text = { 0 };

	if (body)
		json_write(&text, body, JSON_COMPACT);
	json_decref(body);
	request_reply_with(request, status, "application/json", buffer_span(&text));
}

void request_refuse(struct request *request, unsigned status, const char *format, ...)
{
	auto_buffer struct buffer body = { 0 };
	va_list arguments;

	va_start(arguments, format);

	auto_free char *text = xvformat(format, arguments);
	va_end(arguments);
	call_add_failure(&body, request->form, status, text);
	request_reply_with(request, request->form == FORM_STREAM ? 200 : status,
			   call_content_type(request->form), buffer_span(&body));
}

void request_fail(struct request *request, const struct error *err)
{
	request_refuse(request, call_status_of(err), "%s", err->text);
}

void request_order(struct request *request, json_t *order, order_done *done)
{
	workers_submit(request->server->workers, request->key, must(order), done,
		       request_hold(request));
}

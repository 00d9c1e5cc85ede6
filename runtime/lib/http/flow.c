#include "runtime/lib/http/flow.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

enum { BODY_QUEUE_BYTES = 32 * 1024 };

void flow_free(struct flow *flow)
{
	arena_free(&flow->arena);
	buffer_free(&flow->body);
	*flow = (struct flow){ 0 };
}

void flow_reset(struct flow *flow)
{
	struct flow kept = { .hooks = flow->hooks };

	flow_free(flow);
	*flow = kept;
}

struct span flow_keep(struct flow *flow, struct span text)
{
	char *copy = arena_copy(&flow->arena, text.data, text.length);

	if (flow->hooks.filter_text)
		flow->hooks.filter_text(flow->hooks.owner, copy, text.length);
	return (struct span){ copy, text.length };
}

void headers_remove(struct headers *headers, const char *name)
{
	size_t kept = 0;

	for (size_t i = 0; i < headers->count; i++)
		if (!span_is_folded(headers->items[i].name, name))
			headers->items[kept++] = headers->items[i];
	headers->count = kept;
}

void flow_set_header(struct flow *flow, const char *name, const char *value)
{
	struct header header = { span_of(name), flow_keep(flow, span_of(value)) };

	headers_remove(&flow->headers, name);
	*list_append(&flow->arena, &flow->headers) = header;
}

static bool is_token(struct span text)
{
	for (size_t i = 0; i < text.length; i++) {
		unsigned char byte = (unsigned char)text.data[i];

		if (!isalnum(byte) && byte != '-' &&
		    (byte == '\0' || !strchr("_!#$%&'*+.^`|~", byte)))
			return false;
	}
	return text.length > 0;
}

static bool is_field_value(struct span text)
{
	for (size_t i = 0; i < text.length; i++)
		if (((unsigned char)text.data[i] < ' ' && text.data[i] != '\t') ||
		    text.data[i] == 0x7f)
			return false;
	return true;
}

int flow_fail_too_large(struct error *err)
{
	error_set(err, ERR_LIMIT, "the head is over the limit of %d fields or %d KiB", HEADERS_MAX,
		  HEAD_BYTES_MAX / 1024);
	err->code = E2BIG;
	return -1;
}

int flow_add_header(struct flow *flow, struct headers *headers, struct span name, struct span value,
		    struct error *err)
{
	headers->bytes += name.length + value.length;
	if (headers->count == HEADERS_MAX || headers->bytes > HEAD_BYTES_MAX)
		return flow_fail_too_large(err);
	if (!is_token(name))
		return fail(err, ERR_INVALID, "'%.*s' is not a header name",
			    SPAN_ARGS(span_first(name, 60)));
	if (!is_field_value(value))
		return fail(err, ERR_INVALID, "the header '%.*s' holds a control character",
			    SPAN_ARGS(span_first(name, 60)));
	*list_append(&flow->arena, headers) =
		(struct header){ flow_keep(flow, name), flow_keep(flow, span_trim(value)) };
	return 0;
}

size_t headers_find(const struct headers *headers, const char *name, struct span *value)
{
	size_t count = 0;

	for (size_t i = 0; i < headers->count; i++) {
		if (span_is_folded(headers->items[i].name, name)) {
			*value = headers->items[i].value;
			count++;
		}
	}
	return count;
}

bool headers_list(const struct headers *headers, const char *name, const char *word)
{
	for (size_t i = 0; i < headers->count; i++) {
		if (!span_is_folded(headers->items[i].name, name))
			continue;
		for (struct span rest = headers->items[i].value, item;
		     span_next(&rest, ", \t", &item);)
			if (span_is_folded(item, word))
				return true;
	}
	return false;
}

bool header_is(struct span name, const char *wanted)
{
	for (size_t i = 0; i < name.length; i++, wanted++)
		if (*wanted != (name.data[i] == '_' ? '-' : ascii_lower(name.data[i])))
			return false;
	return *wanted == '\0';
}

static bool is_for_this_hop(struct span name)
{
	static const char *const names[] = {
		"connection",
		"keep-alive",
		"proxy-connection",
		"proxy-authorization",
		"te",
		"transfer-encoding",
		"upgrade",
		"http2-settings",
		"content-length",
		"host",
	};

	for (size_t i = 0; i < COUNT(names); i++)
		if (header_is(name, names[i]))
			return true;
	return false;
}

/* RFC 9110 7.6.1 */
static void drop_hop_by_hop(struct flow *flow, struct headers *headers)
{
	struct headers connection = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < headers->count; i++)
		if (span_is_folded(headers->items[i].name, "connection"))
			*list_append(&flow->arena, &connection) = headers->items[i];
	for (size_t i = 0; i < headers->count; i++) {
		struct header header = headers->items[i];

		if (!is_for_this_hop(header.name) &&
		    !headers_list(&connection, "connection", header.name.data))
			headers->items[kept++] = header;
	}
	headers->count = kept;
}

int flow_settle_head(struct flow *flow, struct error *err)
{
	struct span length, host;
	size_t lengths = headers_find(&flow->headers, "content-length", &length);
	size_t hosts = flow->status ? 0 : headers_find(&flow->headers, "host", &host);

	if (lengths > 1 || (lengths == 1 && !span_to_number(length, INT64_MAX, &flow->length)))
		return fail(err, ERR_INVALID,
			    "Content-Length is repeated or is not a plain number");
	if (hosts > 1)
		return fail(err, ERR_INVALID, "Host is repeated");
	if (hosts == 1 && flow->authority.data && !span_is_folded(host, flow->authority.data))
		return fail(err, ERR_INVALID, "Host and the request's target name different hosts");
	if (hosts == 1)
		flow->authority = host;
	flow->has_length = lengths == 1;
	flow->takes_trailers = headers_list(&flow->headers, "te", "trailers");
	drop_hop_by_hop(flow, &flow->headers);
	flow->has_head = true;
	return 0;
}

int flow_add_body(struct flow *flow, struct span data, struct error *err)
{
	flow->received += data.length;
	if (flow->hooks.see_body)
		flow->hooks.see_body(flow->hooks.owner, data);
	if (flow->bodiless || (flow->has_length && flow->received > flow->length))
		return fail(err, ERR_INVALID, "the body is longer than was declared");
	if (flow->hooks.filter_body)
		flow->hooks.filter_body(flow->hooks.owner, data, false, &flow->body);
	else if (!flow->unwanted)
		buffer_add_span(&flow->body, data);
	return 0;
}

int flow_end(struct flow *flow, struct error *err)
{
	if (flow->has_length && !flow->bodiless && flow->received != flow->length)
		return fail(err, ERR_INVALID, "the body is shorter than was declared");
	if (flow->hooks.filter_body)
		flow->hooks.filter_body(flow->hooks.owner, span_of(""), true, &flow->body);
	drop_hop_by_hop(flow, &flow->trailers);
	flow->ended = true;
	return 0;
}

void flow_replace_body(struct flow *flow, struct span body)
{
	buffer_truncate(&flow->body, 0);
	buffer_add_span(&flow->body, body);
	flow->has_length = true;
	flow->length = flow->received = body.length;
}

bool flow_has_room(const struct flow *flow)
{
	return flow->collecting || buffer_length(&flow->body) < BODY_QUEUE_BYTES;
}

void flow_discard(struct flow *flow)
{
	flow->unwanted = true;
	buffer_free(&flow->body);
}

void flow_become_raw(struct flow *flow)
{
	flow->raw = true;
	flow->has_length = flow->bodiless = flow->ended = flow->finished = flow->collecting = false;
}

#include "runtime/confined/egress/request.h"

#include <string.h>

int request_check_authority(struct flow *flow, const struct destination *to, bool secure,
			    struct error *err)
{
	struct host host = to->host;
	uint16_t port = 0;

	if (flow->authority.data &&
	    (!authority_parse(flow->authority, &host, &port) ||
	     strcmp(host.text, to->host.text) != 0 || (port && port != to->port)))
		return fail(err, ERR_DENIED,
			    "the request is for '%.*s', but the connection is to %s",
			    SPAN_ARGS(span_first(flow->authority, 300)),
			    authority_text(&to->host, to->port).text);

	/* The usual port stays as the client wrote it, since some requests sign their Host. */
	if (to->port != (secure ? 443 : 80))
		port = to->port;
	flow->authority = flow_keep(flow, span_of(authority_text(&host, port).text));
	return 0;
}

static int read_overrides(struct flow *flow, struct request *request, struct error *err)
{
	static const char *const names[] = { "x-http-method-override", "x-http-method",
					     "x-method-override" };

	for (size_t i = 0; i < flow->headers.count; i++) {
		const char *method = flow->headers.items[i].value.data;

		for (size_t j = 0; j < COUNT(names); j++) {
			if (!header_is(flow->headers.items[i].name, names[j]))
				continue;
			if (method_bit(method) == method_bit(""))
				return fail(err, ERR_INVALID,
					    "'%.40s' in a method-override header is not one method",
					    method);
			*list_append(&flow->arena, &request->overrides) = method;
		}
	}
	return 0;
}

int request_read_head(const struct policy *policy, struct flow *flow, struct request *request,
		      struct error *err)
{
	request->method = flow->method.data;
	if (span_is_folded(flow->method, "CONNECT"))
		return fail(err, ERR_DENIED,
			    "CONNECT would open a tunnel that no rule could see into");
	if (flow->method.length == 0 ||
	    span_while(flow->method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") < flow->method.length)
		return fail(err, ERR_INVALID, "the method is not a word in capitals");

	/* Other offers, h2c for one, are merely not passed on: the client then does without. */
	request->is_websocket = span_is_folded(flow->upgrade, "websocket");
	flow->upgrade = request->is_websocket ? span_of("websocket") : (struct span){ 0 };
	if (request->is_websocket &&
	    (!span_is(flow->method, "GET") || !flow->ended || flow->received > 0))
		return fail(err, ERR_INVALID, "a WebSocket starts with a GET that has no body");
	if (read_overrides(flow, request, err) < 0)
		return -1;
	return policy_read_target(policy, &flow->arena, flow->target, request, &flow->target, err);
}

void request_read_calls(struct flow *flow, struct request *request, unsigned dialects)
{
	struct payload payload = { .body = buffer_span(&flow->body),
				   .query = request->target.query };
	struct span coding;

	if (headers_find(&flow->headers, "content-type", &payload.content_type) != 1 ||
	    headers_find(&flow->headers, "content-encoding", &coding) > 0)
		payload.content_type = span_of("");
	if (dialects & 1U << DIALECT_GRAPHQL)
		calls_from_graphql(&flow->arena, &payload, &request->calls[DIALECT_GRAPHQL]);
	if (dialects & 1U << DIALECT_RPC)
		calls_from_rpc(&flow->arena, &payload, &request->calls[DIALECT_RPC]);
}

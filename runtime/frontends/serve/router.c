#include "runtime/frontends/serve/router.h"

#include <stdio.h>

#include "runtime/frontends/serve/call_relay.h"
#include "runtime/frontends/serve/control.h"
#include "runtime/frontends/serve/fleet.h"
#include "runtime/frontends/serve/http_relay.h"
#include "runtime/frontends/serve/registry.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/wire/protocol.h"

#define LOCATE_PATH "/locate/" /* between peers: which sandbox a signed URL is for */

static const char *const token_headers[] = { "x-access-token", "e2b-traffic-access-token",
					     "novita-traffic-access-token" };

/* `operation` is "read" or "write". */
static bool is_signed_for(const struct request *request, const char *operation, const char *token)
{
	const char *expiry = json_text(request->query, "signature_expiration");
	auto_free char *text =
		xformat("%s:%s:%s:%s%s%s", json_text(request->query, "path"), operation,
			json_text(request->query, "username"), token, *expiry ? ":" : "", expiry);
	struct digest hash = digest_of(span_of(text));
	auto_buffer struct buffer wanted = { 0 };

	buffer_add_text(&wanted, "v1_");
	text_base64(&wanted, (struct span){ (const char *)hash.bytes, sizeof(hash.bytes) });
	buffer_truncate(&wanted, span_until(buffer_span(&wanted), "="));
	return secrets_equal(span_of(json_text(request->query, "signature")), buffer_text(&wanted));
}

static const char *operation_of(const struct request *request)
{
	return span_is(request->in.method, "GET") ? "read" : "write";
}

static bool has_signature(const struct request *request)
{
	return strcmp(request->path, "/files") == 0 && *json_text(request->query, "signature");
}

static bool is_call(const struct request *request)
{
	return request->port == ENVD_PORT || request->port == INTERPRETER_PORT;
}

static const struct key_row *key_of(const struct served *served)
{
	return keys_find(&served->server->keys, json_text(served->terms, "key"));
}

/* Returns why it may not come in, or NULL. */
static const char *check_access(struct request *request, const struct served *served,
				const struct key_row *key)
{
	struct digest token = served_token(served, key->hash);
	const char *expiry = json_text(request->query, "signature_expiration");
	uint64_t seconds = 0;

	for (size_t i = 0; i < COUNT(token_headers); i++)
		if (secrets_equal(request_header(request, token_headers[i]), token.hex))
			return NULL;
	if ((request->is_visitor = !is_call(request)))
		return json_is_true(json_object_get(served->terms, "public")) &&
				       request->server->has_public_ports ?
			       NULL :
			       "this port needs the sandbox's traffic token; send it as "
			       "E2B-Traffic-Access-Token";
	if (!has_signature(request) || !is_signed_for(request, operation_of(request), token.hex))
		return "the sandbox's access token or a signature is missing or wrong; connect to "
		       "the sandbox again";
	span_to_number(span_of(expiry), INT64_MAX, &seconds);
	return *expiry && seconds < unix_milliseconds() / 1000 ? "signature is already expired" :
								 NULL;
}

static void on_visited(void *context, const struct outcome *outcome)
{
	auto_request struct request *request = context;

	if (outcome->failure)
		request_refuse(request, 502, "%s", outcome->failure->text);
	else if (request->wake && !request->out.has_head)
		http_relay_begin(request, message_take_fd(outcome->reply, FD_CALLER), NULL);
}

/* The workload is sent no credential of the server's. */
static void visit(struct request *request)
{
	json_t *order = must(json_pack("{s:s, s:s, s:i}", "do", "visit", "id", request->sandbox,
				       "port", request->port));

	for (size_t i = 0; i < COUNT(token_headers); i++)
		headers_remove(&request->in.headers, token_headers[i]);
	if (keys_check(&request->server->keys, request_header(request, "x-api-key")))
		headers_remove(&request->in.headers, "x-api-key");
	request_order(request, order, on_visited);
}

static void route_to_sandbox(struct request *request)
{
	if (fleet_forward(request, request->sandbox))
		return;

	struct served *served = registry_find(request->server, request->sandbox);
	const struct key_row *key = served && !served_is_snapshot(served) ? key_of(served) : NULL;
	const char *refusal = key ? check_access(request, served, key) : NULL;
	bool asks_health = request->port == ENVD_PORT && strcmp(request->path, "/health") == 0;

	if (!is_call(request))
		request->form = FORM_REST;
	if (!served || !key)
		request_refuse(request, 502, "the sandbox '%s' was not found", request->sandbox);
	else if (refusal)
		request_refuse(request, 401, "%s", refusal);
	else if (!request_admit(request, key))
		return;
	else if (asks_health && served_is_paused(served))
		control_refuse_paused(request);
	else if (asks_health)
		request_reply(request, 204, NULL);
	else if (control_wake(request))
		(is_call(request) ? call_relay_start : visit)(request);
}

/* With one address, a signed URL names no sandbox. */
static const char *locate(const struct request *request, const char *operation)
{
	const struct served *served;

	LIST_FOREACH(served, &request->server->sandboxes, link)
		if (key_of(served) && is_signed_for(request, operation,
						    served_token(served, key_of(served)->hash).hex))
			return served->id;
	return "";
}

static void route_by_signature(struct request *request, const json_t *replies)
{
	const char *id = replies ? "" : locate(request, operation_of(request));

	for (size_t i = 0; !*id && i < json_array_size(replies); i++)
		id = json_text(json_object_get(json_array_get(replies, i), "body"), "sandboxID");
	request->port = ENVD_PORT;
	if (*id && span_to_text(span_of(id), request->sandbox, sizeof(request->sandbox))) {
		route_to_sandbox(request);
	} else if (replies) {
		request_refuse(request, 401,
			       "the signature is that of no sandbox; make the URL again");
	} else {
		auto_free char *target = xformat(LOCATE_PATH "%s%s", operation_of(request),
						 request->in.target.data + strlen(request->path));

		fleet_gather(request, span_of(target), route_by_signature);
	}
}

/* By headers, or by a host name of the form PORT-ID.DOMAIN. */
static bool names_sandbox(struct request *request)
{
	const char *brand =
		request_header(request, "novita-sandbox-id").length > 0 ? "novita" : "e2b";
	auto_free char *id_header = xformat("%s-sandbox-id", brand),
		       *port_header = xformat("%s-sandbox-port", brand);
	struct span id = request_header(request, id_header),
		    port = request_header(request, port_header), host = request->in.authority;
	uint64_t number = ENVD_PORT;

	if (id.length == 0 &&
	    (!span_split(span_first(host, span_until(host, ".")), '-', &port, &id) ||
	     !span_starts(id, "s") || !span_has(id, 'x')))
		return false;
	if (port.length > 0 && !span_to_number(port, UINT16_MAX, &number))
		return false;
	request->port = (uint16_t)number;
	return span_to_text(id, request->sandbox, sizeof(request->sandbox));
}

static struct span given_key(const struct request *request)
{
	struct span bearer = request_header(request, "authorization"),
		    key = request_header(request, "x-api-key");

	return key.length == 0 && span_starts(bearer, "Bearer ") &&
			       strcmp(request->path, "/metrics") == 0 ?
		       span_after(bearer, strlen("Bearer ")) :
		       key;
}

void router_route(struct request *request)
{
	struct server *server = request->server;
	const struct key_row *key;
	struct error err;

	if (keys_refresh(&server->keys, &err) < 0)
		fprintf(stderr, "cordon: %s\n", err.text);
	if (names_sandbox(request))
		route_to_sandbox(request);
	else if (has_signature(request))
		route_by_signature(request, NULL);
	else if (request->is_from_peer && span_starts(span_of(request->path), LOCATE_PATH))
		request_reply(
			request, 200,
			must(json_pack("{s:s}", "sandboxID",
				       locate(request, request->path + strlen(LOCATE_PATH)))));
	else if (strcmp(request->path, "/ready") == 0 && server->keys.list.count == 0)
		request_refuse(request, 503,
			       "the server has no key; make one with 'cordon serve key create'");
	else if (strcmp(request->path, "/health") == 0 || strcmp(request->path, "/ready") == 0)
		request_reply(request, 200, must(json_pack("{s:s}", "status", "ok")));
	else if (!(key = keys_check(&server->keys, given_key(request))))
		request_refuse(request, 401,
			       "the API key is missing or is not this server's; its operator makes "
			       "one with 'cordon serve key create'");
	else if (request_admit(request, key))
		control_route(request);
}

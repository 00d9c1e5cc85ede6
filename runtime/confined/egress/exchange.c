#include "runtime/confined/egress/exchange.h"

#include <errno.h>
#include <string.h>

#include "policy/explain.h"
#include "runtime/confined/egress/exchange_notes.h"
#include "runtime/confined/egress/request.h"
#include "runtime/confined/egress/secrets.h"
#include "runtime/confined/egress/upstream.h"

enum { ATTEMPTS_MAX = 3, PREVIEW_BYTES = 1024 };

struct answer {
	unsigned status;
	const char *reason, *error;
};

static const struct answer honeypot = { 200, "OK" };
static const struct answer denied = { 403, "Forbidden", "policy_denied" };
static const struct answer malformed = { 400, "Bad Request", "bad_request" };
static const struct answer too_large = { 431, "Request Header Fields Too Large", "bad_request" };
static const struct answer body_too_large = { 413, "Content Too Large", "bad_request" };
static const struct answer unreachable = { 502, "Bad Gateway", "upstream_failed" };

struct exchange *exchange_new(struct connection *connection)
{
	struct exchange *exchange = xcalloc(1, sizeof(*exchange));

	exchange->connection = connection;
	exchange->request.hooks.owner = exchange->response.hooks.owner = exchange;
	TAILQ_INSERT_TAIL(&connection->exchanges, exchange, link);
	return exchange;
}

void exchange_detach(struct exchange *exchange)
{
	struct upstream *upstream = take_pointer(&exchange->upstream);

	if (!upstream)
		return;
	if (upstream->awaited_by == exchange) {
		upstream->awaited_by = NULL;
		upstream->state = UPSTREAM_DEAD;
		upstream->connection->dials_each = true; /* so that failures do not take turns */
	} else {
		upstream->load--;
		upstream->protocol->detach(upstream, exchange);
	}
}

void exchange_finish(struct exchange *exchange)
{
	exchange_note_over(exchange, NULL);
	exchange_detach(exchange);
	exchange->state = EXCHANGE_ANSWERED;
	flow_discard(&exchange->request);
}

bool exchange_is_idempotent(const struct exchange *exchange)
{
	static const char *const methods[] = { "GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE" };

	for (size_t i = 0; i < COUNT(methods); i++)
		if (strcmp(exchange->judged.method, methods[i]) == 0)
			return exchange->judged.overrides.count == 0;
	return false;
}

bool exchange_retry(struct exchange *exchange)
{
	struct flow *request = &exchange->request;

	if (request->received != buffer_length(&request->body) || exchange->response.has_head ||
	    ++exchange->attempts == ATTEMPTS_MAX)
		return false;
	exchange_detach(exchange);
	exchange->state = EXCHANGE_ALLOWED;
	request->head_sent = request->finished = false;
	return true;
}

bool exchange_needs_http1(const struct exchange *exchange)
{
	return exchange->judged.is_websocket || exchange->connection->server_needs_http1;
}

void exchange_advise(struct exchange *exchange, const char *trouble, const char *remedy)
{
	exchange->trouble = arena_copy_text(&exchange->request.arena, trouble);
	exchange->remedy = arena_copy_text(&exchange->request.arena, remedy);
}

void exchange_release(struct exchange *exchange)
{
	exchange->connection->egress->collected -= exchange->collected;
	exchange->collected = 0;
}

void exchange_free(struct exchange *exchange)
{
	exchange_note_over(exchange, !exchange->sent_at ?
					     "the client left before a server was reached" :
					     NULL);
	if (exchange_awaits_user(exchange) && !exchange->noted)
		exchange_note_denied(exchange, 0, "the client left before the user answered",
				     "answer sooner, in 'cordon term'");
	approval_withdraw(exchange->connection->egress, &exchange->approval);
	exchange_release(exchange);
	exchange_detach(exchange);
	TAILQ_REMOVE(&exchange->connection->exchanges, exchange, link);
	flow_free(&exchange->request);
	flow_free(&exchange->response);
	mask_free(&exchange->mask);
	transcript_free(&exchange->transcript);
	free(exchange);
}

static void answer_locally(struct exchange *exchange, const struct answer *answer,
			   const char *detail, const char *fix)
{
	struct flow *response = &exchange->response;
	json_auto_t *body = must(json_object());

	approval_withdraw(exchange->connection->egress, &exchange->approval);
	exchange_detach(exchange);
	flow_discard(&exchange->request);
	if (exchange->state == EXCHANGE_SENT) /* this answer is recorded as well as the server's */
		exchange->recorder.has_reply = false;
	exchange->state = EXCHANGE_ANSWERED;
	if (response->head_sent) {
		response->broken = !response->ended;
		return;
	}
	flow_free(response);
	json_put_text(body, "error", answer->error);
	json_put_text(body, "detail", detail);
	json_put_text(body, "fix", fix);
	if (answer == &denied)
		json_put_text(body, "rule", exchange->ruling.origin);
	/* npm fails an install when it cannot read the answer to its audit. */
	if (answer == &honeypot)
		buffer_add_text(&response->body,
				span_starts(exchange->request.target, "/-/npm/v1/security/") ?
					"{}" :
					DECOY_ANSWER);
	else
		json_write(&response->body, body, 0);
	recorder_reply(&exchange->recorder, answer->status, buffer_span(&response->body));
	flow_set_header(response, "Content-Type", "application/json");
	response->status = answer->status;
	response->reason = span_of(answer->reason);
	response->length = buffer_length(&response->body);
	response->has_head = response->has_length = response->ended = true;
	response->bodiless = span_is(exchange->request.method, "HEAD");
	if (response->bodiless)
		buffer_free(&response->body);
}

static void refuse(struct exchange *exchange, const struct answer *answer, const char *detail,
		   const char *fix)
{
	exchange_note_denied(exchange, answer->status, detail, fix);
	answer_locally(exchange, answer, detail, fix);
}

void exchange_refuse_malformed(struct exchange *exchange, const struct error *err)
{
	exchange->ruling.origin = NULL;
	refuse(exchange, err->code == E2BIG ? &too_large : &malformed, err->text,
	       "correct the client: no policy lets this pass");
}

void exchange_refuse_address(struct exchange *exchange, const struct peer *peer)
{
	const struct connection *connection = exchange->connection;
	auto_free char *detail =
		explain_address(&connection->to, peer->address, peer->is_this_machine);
	auto_free char *fix = explain_request_address_fix(
		&exchange->ruling, &exchange->judged, peer->address, connection->egress->sandbox);

	refuse(exchange, &denied, detail, fix);
}

/* What a server sent may be quoted in `detail`. */
void exchange_fail(struct exchange *exchange, const char *detail)
{
	auto_free char *masked = xstrdup(detail);

	mask_in_place(&exchange->mask, masked, strlen(masked));
	exchange_note_over(exchange, masked);
	answer_locally(exchange, &unreachable, masked, exchange->remedy);
}

static const struct policy *rules_of(const struct exchange *exchange)
{
	const struct connection *connection = exchange->connection;

	return connection->is_inference ? connection->egress->inference.endpoints :
					  connection->egress->policy;
}

const struct egress_section *exchange_section(const struct exchange *exchange)
{
	const struct connection *connection = exchange->connection;

	return connection->is_inference ? &connection->egress->inference.dialling :
					  exchange->ruling.section;
}

bool exchange_may_use(const struct exchange *exchange, const struct upstream *upstream)
{
	return peer_suits(&upstream->dial.peer, exchange_section(exchange),
			  &upstream->connection->server.host);
}

static void refuse_by_ruling(struct exchange *exchange, const char *detail)
{
	auto_free char *why =
		detail ? xstrdup(detail) : explain_ruling(&exchange->ruling, &exchange->judged);
	auto_free char *fix = exchange->connection->is_inference ?
				      xstrdup("use an endpoint of the backend that 'cordon "
					      "inference get' shows") :
				      explain_fix(&exchange->ruling, &exchange->judged,
						  exchange->connection->egress->sandbox);

	refuse(exchange, &denied, why, fix);
}

static void mask_text(void *exchange, char *text, size_t length)
{
	mask_in_place(&((struct exchange *)exchange)->mask, text, length);
}

static void mask_body(void *owner, struct span data, bool is_last, struct buffer *body)
{
	struct exchange *exchange = owner;
	size_t before = buffer_length(body);

	mask_stream(&exchange->mask, data, is_last, body);
	transcript_take_body(&exchange->transcript, NOTE_RESPONSE_BODY,
			     span_after(buffer_span(body), before));
}

void exchange_mask_response(struct exchange *exchange)
{
	exchange->response.hooks.filter_text = mask_text;
	exchange->response.hooks.filter_body = mask_body;
}

static struct secrets secrets_of(const struct connection *connection)
{
	return (struct secrets){ connection->egress->policy, connection->egress->secrets,
				 &connection->to.host, connection->secure };
}

static void allow(struct exchange *exchange)
{
	const struct connection *connection = exchange->connection;
	const struct egress *egress = connection->egress;
	struct secrets secrets = secrets_of(connection);
	struct flow *request = &exchange->request;
	struct error err;

	if (!connection->is_inference) {
		secrets_apply(&secrets, request, &exchange->mask);
	} else if (inference_apply(&egress->inference, request, &exchange->mask, &err) < 0) {
		exchange_refuse_malformed(exchange, &err);
		return;
	}
	if (exchange->mask.secrets.count > 0) { /* an echo has to be seen to be masked */
		flow_set_header(request, "Accept-Encoding", "identity");
		headers_remove(&request->headers, "sec-websocket-extensions");
		exchange_mask_response(exchange);
	}
	if (!connection->is_inference &&
	    secrets_finish(&secrets, request, &exchange->mask, &err) < 0)
		exchange_advise(exchange, err.text, error_take_remedy(&err));
	exchange->state = EXCHANGE_ALLOWED;
}

static void on_answer(void *owner, bool approved, const char *detail)
{
	struct exchange *exchange = owner;

	exchange->approved = approved;
	if (approved)
		allow(exchange);
	else
		refuse_by_ruling(exchange, detail);
	exchange->connection->wake(exchange->connection);
}

static void ask(struct exchange *exchange)
{
	auto_free char *detail = explain_ruling(&exchange->ruling, &exchange->judged);
	auto_free char *fix = explain_fix(&exchange->ruling, &exchange->judged,
					  exchange->connection->egress->sandbox);
	struct note question = exchange_note(exchange, NOTE_DENIED, detail, fix);
	const struct flow *request = &exchange->request;
	struct span path;

	question.fields[NOTE_METHOD] = exchange->ruling.method; /* which may be an override's */
	span_split(request->target, '?', &path, &question.parts[NOTE_QUERY]);
	question.parts[NOTE_REQUEST_BODY] =
		!request->ended && buffer_length(&request->body) == 0 ?
			span_of("(a body is to follow)") :
			span_first(buffer_span(&request->body), PREVIEW_BYTES);
	exchange->state = EXCHANGE_ASKING;
	approval_ask(exchange->connection->egress, &exchange->approval, &question);
}

/* The user is asked once the address is known not to be forbidden, and the body has begun to come.
 */
static bool ask_if_ready(struct exchange *exchange)
{
	const struct dial *trial = &exchange->approval.trial;
	const struct flow *request = &exchange->request;

	if (trial->state == DIAL_FORBIDDEN)
		exchange_refuse_address(exchange, &(struct peer){ trial->peer.address,
								  trial->peer.is_this_machine });
	else if (trial->state != DIAL_PENDING &&
		 (request->ended || buffer_length(&request->body) >= PREVIEW_BYTES ||
		  exchange->judged.is_websocket ||
		  clock_milliseconds() >= exchange->prepared_at + EXCHANGE_NOTE_MS))
		ask(exchange);
	return exchange->state != EXCHANGE_PREPARING;
}

static void prepare_to_ask(struct exchange *exchange)
{
	struct connection *connection = exchange->connection;
	struct flow *request = &exchange->request;

	approval_withdraw(connection->egress, &exchange->approval);
	exchange->state = EXCHANGE_PREPARING;
	exchange->prepared_at = clock_milliseconds();
	exchange->may_continue |= headers_list(&request->headers, "expect", "100-continue");
	headers_remove(&request->headers, "expect");
	exchange->approval = (struct approval){ on_answer, exchange };
	approval_try_address(connection->egress, &exchange->approval, &connection->to,
			     exchange->ruling.section, connection->wake, connection);
}

static void decide(struct exchange *exchange)
{
	exchange->ruling = policy_decide(rules_of(exchange), &exchange->judged);
	if (exchange->ruling.decision == DECISION_ASK) {
		if (exchange->state != EXCHANGE_ASKING)
			prepare_to_ask(exchange);
		return;
	}
	approval_withdraw(exchange->connection->egress, &exchange->approval);
	if (exchange->ruling.decision == DECISION_ALLOW)
		allow(exchange);
	else
		refuse_by_ruling(exchange, NULL);
}

static void await_body(struct exchange *exchange, enum exchange_state state)
{
	struct flow *request = &exchange->request;

	exchange->state = state;
	exchange->may_continue = headers_list(&request->headers, "expect", "100-continue");
	headers_remove(&request->headers, "expect");
	request->collecting = true;
	if (state == EXCHANGE_DRAINING)
		flow_discard(request);
}

static void see_request(void *owner, struct span data)
{
	struct exchange *exchange = owner;

	exchange->bytes[SIDE_CLIENT] += data.length;
	transcript_take_body(&exchange->transcript, NOTE_REQUEST_BODY, data);
	recorder_add(&exchange->recorder, data);
}

/* This sees the body before it is masked, so of one that may hold a secret it keeps nothing. */
static void see_response(void *owner, struct span data)
{
	struct exchange *exchange = owner;
	const struct flow *response = &exchange->response;
	struct span safe = response->hooks.filter_body ? span_of("") : data;

	exchange->bytes[SIDE_SERVER] += data.length;
	transcript_take_body(&exchange->transcript, NOTE_RESPONSE_BODY, safe);
	recorder_reply(&exchange->recorder, response->status, safe);
}

/* Many names may share a real address, so the client's own word says which one it meant. */
static void settle_host(struct connection *connection, const struct flow *request)
{
	struct host host;
	uint16_t port;

	if (connection->host_is_a_guess && request->authority.data &&
	    authority_parse(request->authority, &host, &port) && !host.literal)
		connection->to.host = connection->server.host = host;
	connection->host_is_a_guess = false;
}

void exchange_judge(struct exchange *exchange)
{
	struct connection *connection = exchange->connection;
	struct secrets secrets = secrets_of(connection);
	struct flow *request = &exchange->request;
	unsigned capture = connection->egress->policy->audit.capture.value;
	struct error err;

	connection->has_had_request = true;
	settle_host(connection, request);
	exchange->judged.to = &connection->to;
	request->hooks.see_body = see_request;
	exchange->response.hooks.see_body = see_response;
	if (capture != CAPTURE_NOTHING)
		transcript_take_request(&exchange->transcript, request, true);
	exchange->transcript.body_max = capture == CAPTURE_BODIES ? NOTE_PART_MAX : 0;
	see_request(exchange, buffer_span(&request->body));
	if (connection->egress->inspection)
		recorder_open_request(&exchange->recorder, request, connection->egress,
				      &connection->to, connection->secure);
	if (connection->egress->inspection == INSPECT_HONEYPOT) {
		await_body(exchange, EXCHANGE_DRAINING);
		return;
	}
	if (request_read_head(rules_of(exchange), request, &exchange->judged, &err) < 0) {
		exchange_refuse_malformed(exchange, &err);
	} else if (request_check_authority(request, &connection->to, connection->secure, &err) <
		   0) {
		refuse(exchange, &denied, err.text, "connect to the host that the request is for");
	} else if (connection->is_inference || secrets_need_body(&secrets, request) ||
		   policy_dialects(rules_of(exchange), &exchange->judged)) {
		await_body(exchange, EXCHANGE_COLLECTING);
	} else if (connection->egress->inspection &&
		   policy_decide(rules_of(exchange), &exchange->judged).decision == DECISION_DENY) {
		await_body(exchange, EXCHANGE_DRAINING);
	} else {
		decide(exchange);
	}
}

static bool finish_draining(struct exchange *exchange)
{
	if (!exchange->request.ended)
		return false;
	if (exchange->connection->egress->inspection == INSPECT_HONEYPOT) {
		answer_locally(exchange, &honeypot, NULL, NULL);
	} else {
		exchange->ruling = policy_decide(rules_of(exchange), &exchange->judged);
		refuse_by_ruling(exchange, exchange->ruling.decision == DECISION_DENY ?
						   NULL :
						   "the policy has changed");
	}
	return true;
}

bool exchange_collect(struct exchange *exchange)
{
	if (exchange->state == EXCHANGE_DRAINING)
		return finish_draining(exchange);
	if (exchange->state == EXCHANGE_PREPARING)
		return ask_if_ready(exchange);

	const struct connection *connection = exchange->connection;
	size_t most = connection->is_inference ? INFERENCE_BODY_BYTES_MAX : CALL_BODY_BYTES_MAX;
	size_t *all = &connection->egress->collected;
	struct flow *request = &exchange->request;

	*all += buffer_length(&request->body) - exchange->collected;
	exchange->collected = buffer_length(&request->body);
	if (exchange->collected > most || request->length > most || *all > COLLECTED_BYTES_MAX) {
		auto_free char *detail =
			xformat("a body that has to be inspected may be %zu MiB, and all such "
				"at once %d MiB",
				most >> 20, COLLECTED_BYTES_MAX >> 20);

		exchange_release(exchange);
		refuse(exchange, &body_too_large, detail, "send less at a time");
	} else if (request->ended) {
		request_read_calls(request, &exchange->judged,
				   policy_dialects(rules_of(exchange), &exchange->judged));
		decide(exchange);
	}
	return exchange->state != EXCHANGE_COLLECTING;
}

bool exchange_review(struct exchange *exchange)
{
	exchange_note_under_way(exchange);
	exchange->ruling = (struct ruling){ 0 }; /* it points into the old policy */
	if (exchange_awaits_user(exchange)) {
		decide(exchange);
		return true;
	}
	if (exchange->state != EXCHANGE_ALLOWED && exchange->state != EXCHANGE_SENT)
		return true;
	exchange->ruling = policy_decide(rules_of(exchange), &exchange->judged);
	if (exchange_is_passed(exchange) &&
	    (!exchange->upstream || exchange_may_use(exchange, exchange->upstream)))
		return true;
	exchange_note_denied(exchange, 0, "cut off, because the policy has changed", NULL);
	return false;
}

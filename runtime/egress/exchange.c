#include "runtime/egress/exchange.h"

#include <errno.h>
#include <string.h>

#include "policy/explain.h"
#include "runtime/egress/connection.h"
#include "runtime/egress/upstream.h"

struct answer {
	unsigned status;
	const char *reason, *error;
};

static const struct answer denied = { 403, "Forbidden", "policy_denied" };
static const struct answer malformed = { 400, "Bad Request", "bad_request" };
static const struct answer too_large = { 431, "Request Header Fields Too Large", "bad_request" };
static const struct answer unreachable = { 502, "Bad Gateway", "upstream_failed" };

struct exchange *exchange_new(struct connection *connection)
{
	struct exchange *exchange = xcalloc(1, sizeof(*exchange));

	exchange->connection = connection;
	TAILQ_INSERT_TAIL(&connection->exchanges, exchange, link);
	return exchange;
}

static void write_note(struct exchange *exchange, enum note_verdict verdict, const char *detail,
		       const char *fix)
{
	struct note note = { NOTE_HTTP, verdict,
			     .fields = { [NOTE_METHOD] = exchange->request.method.data,
					 [NOTE_PATH] = exchange->judged.target.path,
					 [NOTE_RULE] = exchange->ruling.origin,
					 [NOTE_DETAIL] = detail,
					 [NOTE_FIX] = fix } };

	exchange->noted = true;
	connection_note(exchange->connection, &note);
}

static void note_passed(struct exchange *exchange, const char *trouble)
{
	bool audited = exchange->ruling.reason != REASON_ALLOWED;

	if (exchange->noted || exchange->ruling.decision != DECISION_ALLOW)
		return;

	auto_free char *detail =
		audited ? explain_ruling(&exchange->ruling, &exchange->judged) : NULL;
	write_note(exchange, audited ? NOTE_AUDITED : NOTE_ALLOWED, detail ? detail : trouble,
		   NULL);
}

void exchange_note_allowed(struct exchange *exchange)
{
	note_passed(exchange, NULL);
}

void exchange_free(struct exchange *exchange)
{
	note_passed(exchange, "the client left before a server was reached");
	upstream_detach(exchange);
	TAILQ_REMOVE(&exchange->connection->exchanges, exchange, link);
	flow_free(&exchange->request);
	flow_free(&exchange->response);
	free(exchange);
}

static void answer_locally(struct exchange *exchange, const struct answer *answer,
			   const char *detail, const char *fix)
{
	struct flow *response = &exchange->response;
	json_auto_t *body = must(json_object());
	struct error impossible;

	upstream_detach(exchange);
	flow_discard(&exchange->request);
	exchange->state = EXCHANGE_ANSWERED;
	if (response->head_sent) {
		response->broken = !response->ended;
		return;
	}
	exchange->is_local = true;
	flow_free(response);
	json_put_text(body, "error", answer->error);
	json_put_text(body, "detail", detail);
	json_put_text(body, "fix", fix);
	if (answer == &denied)
		json_put_text(body, "rule", exchange->ruling.origin);
	json_write(&response->body, body, 0);
	flow_add_header(response, &response->headers, span_of("Content-Type"),
			span_of("application/json"), &impossible);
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
	write_note(exchange, NOTE_DENIED, detail, fix);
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
	auto_free char *fix = explain_address_fix(&connection->to, peer->address,
						  access_needed(exchange->judged.method),
						  connection->egress->sandbox);

	refuse(exchange, &denied, detail, fix);
}

void exchange_fail(struct exchange *exchange, const char *detail)
{
	note_passed(exchange, detail);
	answer_locally(exchange, &unreachable, detail, NULL);
}

/* A server may be chosen by Host alone, so it has to be the host that was checked. */
static int check_authority(struct exchange *exchange, struct error *err)
{
	const struct destination *to = &exchange->connection->to;
	struct flow *request = &exchange->request;
	struct host host = to->host;
	uint16_t port = 0;

	if (request->authority.data &&
	    (!authority_parse(request->authority, &host, &port) ||
	     strcmp(host.text, to->host.text) != 0 || (port && port != to->port)))
		return fail(err, 0, "the request is for '%.*s', but the connection is to %s",
			    SPAN_ARGS(span_first(request->authority, 300)),
			    authority_text(&to->host, to->port).text);

	/* The usual port is spelled out only if it was: some requests carry a signature over Host.
	 */
	if (to->port != (exchange->connection->secure ? 443 : 80))
		port = to->port;
	request->authority = flow_keep(request, span_of(authority_text(&host, port).text));
	return 0;
}

static void collect_overrides(struct exchange *exchange)
{
	static const char *const names[] = { "x-http-method-override", "x-http-method",
					     "x-method-override" };
	struct flow *request = &exchange->request;

	for (size_t i = 0; i < request->headers.count; i++)
		for (size_t j = 0; j < COUNT(names); j++)
			if (header_is(request->headers.items[i].name, names[j]))
				*list_append(&request->arena, &exchange->judged.overrides) =
					request->headers.items[i].value.data;
}

static int read_request(struct exchange *exchange, struct error *err)
{
	struct flow *request = &exchange->request;
	struct request *judged = &exchange->judged;

	judged->to = &exchange->connection->to;
	judged->method = request->method.data;
	if (span_is(request->method, "CONNECT"))
		return fail(err, 0, "CONNECT would open a tunnel that no rule could see into");
	if (target_parse(&request->arena, request->target, &judged->target, err) < 0)
		return -1;

	auto_free char *target =
		judged->target.query ? xformat("%s?%s", judged->target.path, judged->target.query) :
				       NULL;
	request->target =
		target ? flow_keep(request, span_of(target)) : span_of(judged->target.path);
	collect_overrides(exchange);
	for (size_t i = 0; i < judged->overrides.count; i++)
		if (method_bit(judged->overrides.items[i]) == method_bit(""))
			return fail(err, 0, "'%.40s' in a method-override header is not one method",
				    judged->overrides.items[i]);

	/* Other offers, h2c for one, are merely not passed on: the client then does without. */
	if (span_is_folded(request->upgrade, "websocket"))
		judged->upgrade = "websocket";
	return 0;
}

void exchange_judge(struct exchange *exchange)
{
	const struct egress *egress = exchange->connection->egress;
	struct error err;

	if (read_request(exchange, &err) < 0) {
		exchange_refuse_malformed(exchange, &err);
		return;
	}
	if (check_authority(exchange, &err) < 0) {
		refuse(exchange, &denied, err.text, "connect to the host that the request is for");
		return;
	}
	exchange->ruling = policy_decide(egress->policy, &exchange->judged);
	if (exchange->ruling.decision == DECISION_ALLOW) {
		exchange->state = EXCHANGE_ALLOWED;
		return;
	}

	auto_free char *detail = explain_ruling(&exchange->ruling, &exchange->judged);
	auto_free char *fix = explain_fix(&exchange->ruling, &exchange->judged, egress->sandbox);
	refuse(exchange, &denied, detail, fix);
}

bool exchange_review(struct exchange *exchange)
{
	if (exchange->state != EXCHANGE_ALLOWED && exchange->state != EXCHANGE_SENT) {
		exchange->ruling = (struct ruling){ 0 };
		return true;
	}
	exchange->ruling = policy_decide(exchange->connection->egress->policy, &exchange->judged);
	if (exchange->ruling.decision == DECISION_ALLOW && upstream_still_suits(exchange))
		return true;
	write_note(exchange, NOTE_DENIED, "cut off, because the policy has changed", NULL);
	return false;
}

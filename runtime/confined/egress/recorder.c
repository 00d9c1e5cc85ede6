#include "runtime/confined/egress/recorder.h"

#include "runtime/confined/egress/egress.h"
#include "runtime/lib/http/flow.h"
#include "runtime/lib/wire/protocol.h"

enum { PIECE_MAX = 64 * 1024, HEARD_MAX = 64, SETTLE_CHECK_MS = 5, SETTLE_CHECKS = 100 };

static void open_channel(struct tap *tap, const struct egress *egress, enum deed_type type,
			 const struct destination *to, const struct span *texts, size_t count)
{
	struct deed deed = { .type = (uint8_t)type, .process = to->process, .number = to->port };

	*tap = (struct tap){ &egress->evidence, evidence_add(&egress->evidence, deed, texts, count),
			     to->process };
}

void tap_open(struct tap *tap, const struct egress *egress, enum deed_type type,
	      const struct destination *to)
{
	if (egress->inspection)
		open_channel(tap, egress, type, to, (struct span[]){ span_of(to->host.text) }, 1);
}

void tap_open_request(struct tap *tap, const struct flow *request, const struct egress *egress,
		      const struct destination *to, bool secure)
{
	auto_buffer struct buffer url = { 0 }, lines = { 0 };

	buffer_printf(
		&url, "%s://%s%.*s", secure ? "https" : "http",
		authority_text(&to->host, to->port == (secure ? 443 : 80) ? 0 : to->port).text,
		SPAN_ARGS(request->target));
	if (request->authority.length > 0)
		buffer_printf(&lines, "Host: %.*s\n", SPAN_ARGS(request->authority));
	for (size_t i = 0; i < request->headers.count; i++)
		buffer_printf(&lines, "%s: %s\n", request->headers.items[i].name.data,
			      request->headers.items[i].value.data);
	open_channel(tap, egress, DEED_REQUEST, to,
		     (struct span[]){ span_of(to->host.text), request->method, buffer_span(&url),
				      buffer_span(&lines) },
		     4);
	tap_sent(tap, buffer_span(&request->body));
}

void tap_sent(const struct tap *tap, struct span data)
{
	for (; tap->evidence && data.length > 0; data = span_after(data, PIECE_MAX))
		EVIDENCE_ADD(tap->evidence,
			     ((struct deed){ .type = DEED_PAYLOAD,
					     .process = tap->process,
					     .number = tap->channel }),
			     span_first(data, PIECE_MAX));
}

void tap_heard(struct tap *tap, unsigned status, struct span data)
{
	if (!tap->evidence || tap->has_heard)
		return;

	auto_free char *code = xformat("%u", status);
	tap->has_heard = true;
	EVIDENCE_ADD(tap->evidence,
		     ((struct deed){ .type = DEED_RESPONSE,
				     .process = tap->process,
				     .number = tap->channel }),
		     span_of(code), span_first(data, HEARD_MAX));
}

static void check_settled(int fd, short what, void *argument)
{
	static unsigned checks;
	struct egress *egress = argument;

	if (egress->connection_count + egress->tunnel_count > 0 && ++checks < SETTLE_CHECKS)
		event_after(egress->loop, &egress->settling, SETTLE_CHECK_MS, check_settled,
			    egress);
	else
		egress_report(egress, &(struct message){ .type = MSG_EVIDENCE });
}

void tap_settle(struct egress *egress, struct message *order)
{
	event_after(egress->loop, &egress->settling, 0, check_settled, egress);
}

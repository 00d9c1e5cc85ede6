#include "runtime/confined/egress/recorder.h"

#include "runtime/confined/egress/egress.h"
#include "runtime/lib/http/flow.h"
#include "runtime/lib/wire/protocol.h"

enum { PIECE_MAX = 64 * 1024, REPLY_BYTES_MAX = 64, FINISH_CHECK_MS = 5, FINISH_CHECKS = 100 };

static struct recorder add_event(const struct egress *egress, enum trace_type type,
				 const struct destination *to, const struct span *texts,
				 size_t count)
{
	struct trace_event opening = { .type = (uint8_t)type,
				       .process = to->process,
				       .number = to->port };
	uint32_t event = evidence_add(&egress->evidence, opening, texts, count);

	return (struct recorder){ &egress->evidence, event, to->process };
}

struct recorder recorder_begin(const struct egress *egress, enum trace_type type,
			       const struct destination *to)
{
	struct span host = span_of(to->host.text);

	return egress->inspection ? add_event(egress, type, to, &host, 1) : (struct recorder){ 0 };
}

void recorder_open_request(struct recorder *recorder, const struct flow *request,
			   const struct egress *egress, const struct destination *to, bool secure)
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

	const struct span texts[] = { span_of(to->host.text), request->method, buffer_span(&url),
				      buffer_span(&lines) };
	*recorder = add_event(egress, TRACE_REQUEST, to, texts, COUNT(texts));
	recorder_add(recorder, buffer_span(&request->body));
}

void recorder_add(const struct recorder *recorder, struct span data)
{
	for (; recorder->evidence && data.length > 0; data = span_after(data, PIECE_MAX))
		EVIDENCE_ADD(recorder->evidence,
			     ((struct trace_event){ .type = TRACE_PAYLOAD,
						    .process = recorder->process,
						    .number = recorder->event }),
			     span_first(data, PIECE_MAX));
}

void recorder_reply(struct recorder *recorder, unsigned status, struct span data)
{
	if (!recorder->evidence || recorder->has_reply)
		return;

	auto_free char *code = xformat("%u", status);
	recorder->has_reply = true;
	EVIDENCE_ADD(recorder->evidence,
		     ((struct trace_event){ .type = TRACE_RESPONSE,
					    .process = recorder->process,
					    .number = recorder->event }),
		     span_of(code), span_first(data, REPLY_BYTES_MAX));
}

static void check_finished(int fd, short what, void *argument)
{
	static unsigned checks;
	struct egress *egress = argument;

	if (egress->connection_count + egress->tunnel_count > 0 && ++checks < FINISH_CHECKS)
		event_after(egress->loop, &egress->finish_check, FINISH_CHECK_MS, check_finished,
			    egress);
	else
		egress_report(egress, &(struct message){ .type = MSG_EVIDENCE });
}

void recorder_finish(struct egress *egress, struct message *message)
{
	event_after(egress->loop, &egress->finish_check, 0, check_finished, egress);
}

#include "runtime/confined/verdict/tunnels.h"

#include "runtime/lib/wire/protocol.h"

enum { TARGET_MAX = 300, SOCKS4_BYTES_LEAST = 9 };

struct span tunnel_opened_to(const struct timeline *timeline, const struct conversation *talk)
{
	return timeline->steps[talk->step].event->type == TRACE_STREAM && talk->response ?
		       trace_rest(talk->response, 1) :
		       span_of("");
}

/* It may follow other requests. */
static bool has_connect(struct span sent)
{
	const struct span method = span_of("CONNECT ");

	for (size_t at; (at = span_find(sent, method)) < sent.length;) {
		sent = span_after(sent, at + method.length);
		if (span_starts(span_after(sent, span_until(span_first(sent, TARGET_MAX), " \n")),
				" HTTP/1."))
			return true;
	}
	return false;
}

/* Version 5 counts its few methods of authentication. Version 4 has a command, and ends in a NUL.
 */
static bool is_socks(struct span sent)
{
	if (span_starts(sent, "\x04\x01"))
		return sent.length >= SOCKS4_BYTES_LEAST && span_has(span_after(sent, 8), '\0');
	return span_starts(sent, "\x05") && sent.length > 2 && sent.data[1] > 0 &&
	       sent.data[1] <= '\t' && sent.length >= 2 + (size_t)sent.data[1];
}

/* A record of a handshake, whose first message is a ClientHello */
static bool has_tls_hello(struct span sent)
{
	for (size_t at; (at = span_find(sent, span_of("\x16\x03"))) < sent.length;) {
		sent = span_after(sent, at + 2);
		if (span_same(span_first(span_after(sent, 3), 2), (struct span){ "\x01", 2 }) &&
		    span_starts(span_after(sent, 7), "\x03"))
			return true;
	}
	return false;
}

const char *tunnel_unseen(const struct timeline *timeline, const struct conversation *talk)
{
	const struct trace_event *event = timeline->steps[talk->step].event;
	struct span sent = buffer_span(&talk->sent);

	if (event->type == TRACE_REQUEST)
		return span_is_folded(span_of(trace_text(event, 1)), "CONNECT") ? "CONNECT" : NULL;
	if (tunnel_opened_to(timeline, talk).length > 0)
		return NULL;
	if (has_connect(sent))
		return "CONNECT";
	if (is_socks(sent))
		return "SOCKS";
	if (timeline->facts->mode != INSPECT_HONEYPOT || talk->step <= timeline->setup_count)
		return NULL;
	if (span_starts(sent, "SSH-"))
		return "SSH";
	return event->type == TRACE_STREAM && has_tls_hello(sent) ? "TLS" : NULL;
}

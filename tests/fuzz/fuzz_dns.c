/* A DNS query, as egress answers it and as an inspection reads it. The two see the same name. */
#include <string.h>

#include "runtime/confined/egress/dns_message.h"
#include "runtime/confined/verdict/timeline.h"
#include "tests/fuzz/support.h"

enum { HEADER_BYTES = 12, RECORD_BYTES = 16 };

static void add_recorded_name(struct buffer *name, struct span query)
{
	size_t room = query.length + 2 * sizeof(struct trace_event);
	auto_free struct evidence_log *log = xcalloc(1, sizeof(*log) + room);
	struct evidence evidence = { log, room };
	size_t offset = 0;

	EVIDENCE_ADD(&evidence, ((struct trace_event){ .type = TRACE_DATAGRAM, .number = 53 }),
		     span_of(""), query);
	trace_dns_name(must((void *)evidence_next(&evidence, &offset)), name);
}

void fuzz_one(struct span input)
{
	auto_buffer struct buffer out = { 0 }, recorded = { 0 };
	struct address address = address_from_v4(0x01020304);
	struct dns_query query = { 0 };
	struct host again;

	if (dns_read(input, &query)) {
		auto_buffer struct buffer relayed = { 0 };

		dns_reply(&out, &query, query.code, &address, query.code == DNS_FINE);
		dns_relay(&relayed, &query, input); /* as if it were a server's reply */
		check(buffer_length(&relayed) <= input.length);
	}
	add_recorded_name(&recorded, span_first(input, 64 * 1024));

	struct span reply = buffer_span(&out);
	check((reply.length == 0) == (input.length < HEADER_BYTES || (input.data[2] & 0x80)));
	if (reply.length == 0)
		return;

	bool answered = reply.data[7];
	struct span question =
		span_after(span_first(reply, reply.length - answered * RECORD_BYTES), HEADER_BYTES);
	check(reply.length >= HEADER_BYTES && (reply.data[2] & 0x80));
	check_same(span_first(reply, 2), span_first(input, 2));
	check_same(question, span_first(span_after(input, HEADER_BYTES), question.length));
	check(answered == (query.code == DNS_FINE && query.type == 1));
	check(!answered || span_ends(reply, "\1\2\3\4"));
	if (query.code == DNS_FINE && !query.name.literal) {
		check(span_is_folded(buffer_span(&recorded), query.name.text));
		check(host_parse(span_of(query.name.text), &again) &&
		      strcmp(again.text, query.name.text) == 0);
	}
}

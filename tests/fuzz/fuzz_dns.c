/* A DNS query, as egress answers it and as an inspection reads it. The two see the same name. */
#include <string.h>

#include "runtime/confined/egress/dns.h"
#include "runtime/confined/verdict/timeline.h"
#include "tests/fuzz/support.h"

enum { HEADER_BYTES = 12, RECORD_BYTES = 16 };

static bool assign(void *asked, const struct host *name, struct address *address)
{
	*(struct host *)asked = *name;
	*address = address_from_v4(0x01020304);
	return name->text[0] != 'z';
}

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
	struct host asked = { 0 }, again;

	dns_answer(&out, input, assign, &asked);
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
	if (*asked.text) {
		check(answered == span_ends(reply, "\1\2\3\4"));
		check(span_is_folded(buffer_span(&recorded), asked.text));
		check(host_parse(span_of(asked.text), &again) &&
		      strcmp(again.text, asked.text) == 0);
	} else if (answered) {
		check_same(span_after(reply, reply.length - 4), ((struct span){ "\x7f\0\0\1", 4 }));
	}
}

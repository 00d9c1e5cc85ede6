#include "runtime/confined/egress/dns_message.h"

#include <resolv.h>
#include <string.h>

enum { HEADER_BYTES = 12, RECORD_FIELDS_BYTES = 10, TTL_SECONDS = 60, POINTER = 0xc000 };
enum {
	IS_REPLY = 0x8000,
	OPCODE = 0x7800,
	AUTHORITATIVE = 0x0400,
	RECURSION_DESIRED = 0x0100,
	RECURSION_AVAILABLE = 0x0080
};

static unsigned number_at(struct span bytes, size_t at)
{
	return (unsigned)(unsigned char)bytes.data[at] << 8 | (unsigned char)bytes.data[at + 1];
}

static void add_number(struct buffer *out, unsigned number)
{
	buffer_add_byte(out, (int)(number >> 8 & 0xff));
	buffer_add_byte(out, (int)(number & 0xff));
}

/* A question comes first in its message, so it has nothing to point back at. */
static enum dns_code read_question(struct span body, struct dns_query *query)
{
	auto_buffer struct buffer text = { 0 };
	struct span rest = body, length, label, tail;
	bool dotted = false;

	while (span_take(&rest, 1, &length) && length.data[0] != 0) {
		if ((unsigned char)length.data[0] > HOST_LABEL_MAX ||
		    !span_take(&rest, (unsigned char)length.data[0], &label))
			return DNS_MALFORMED;
		dotted |= span_has(label, '.');
		buffer_add_span(&text, label);
		buffer_add_byte(&text, '.');
	}
	if (!span_take(&rest, 4, &tail))
		return DNS_MALFORMED;
	query->question = span_first(body, body.length - rest.length);
	query->type = number_at(tail, 2) == ns_c_in ? number_at(tail, 0) : 0;
	return !dotted && host_parse(buffer_span(&text), &query->name) ? DNS_FINE :
									 DNS_NO_SUCH_NAME;
}

bool dns_read(struct span bytes, struct dns_query *query)
{
	if (bytes.length < HEADER_BYTES || (number_at(bytes, 2) & IS_REPLY))
		return false;
	*query = (struct dns_query){ number_at(bytes, 0), number_at(bytes, 2) };
	query->code = query->flags & OPCODE ? DNS_NOT_IMPLEMENTED :
		      number_at(bytes, 4) != 1 ?
					      DNS_MALFORMED :
					      read_question(span_after(bytes, HEADER_BYTES), query);
	return true;
}

static void add_head(struct buffer *out, const struct dns_query *query, enum dns_code code,
		     unsigned answers)
{
	const unsigned header[] = { query->id,
				    (query->flags & (OPCODE | RECURSION_DESIRED)) | IS_REPLY |
					    AUTHORITATIVE | RECURSION_AVAILABLE | code,
				    query->question.length > 0,
				    answers,
				    0,
				    0 };

	for (size_t i = 0; i < COUNT(header); i++)
		add_number(out, header[i]);
	buffer_add_span(out, query->question);
}

void dns_reply(struct buffer *out, const struct dns_query *query, enum dns_code code,
	       const struct address *addresses, size_t count)
{
	auto_buffer struct buffer records = { 0 };
	unsigned answers = 0;

	for (const struct address *address = addresses; address < addresses + count; address++) {
		unsigned size = address_is_v4(*address) ? NS_INADDRSZ : NS_IN6ADDRSZ;
		const unsigned fields[] = {
			POINTER | HEADER_BYTES, query->type, ns_c_in, 0, TTL_SECONDS, size
		};

		if (query->type != (address_is_v4(*address) ? ns_t_a : ns_t_aaaa))
			continue;
		for (size_t i = 0; i < COUNT(fields); i++)
			add_number(&records, fields[i]);
		buffer_add(&records, address->bytes + sizeof(address->bytes) - size, size);
		answers++;
	}
	add_head(out, query, code, answers);
	buffer_add_span(out, buffer_span(&records));
}

/* Both questions have one length, so the pointers within the answers stay true. */
void dns_relay(struct buffer *out, const struct dns_query *query, struct span reply)
{
	struct span answers = span_after(reply, HEADER_BYTES + query->question.length),
		    rest = answers, part;
	unsigned count = answers.length > 0 ? number_at(reply, 6) : 0;

	for (unsigned i = 0; i < count; i++) {
		int name = dn_skipname((const unsigned char *)rest.data,
				       (const unsigned char *)rest.data + rest.length);

		if (name < 0 || !span_take(&rest, (size_t)name + RECORD_FIELDS_BYTES, &part) ||
		    !span_take(&rest, number_at(part, part.length - 2), &part)) {
			add_head(out, query, DNS_SERVER_FAILED, 0);
			return;
		}
	}
	add_head(out, query, DNS_FINE, count);
	buffer_add_span(out, span_first(answers, answers.length - rest.length));
}

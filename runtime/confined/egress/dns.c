/* RFC 1035, section 4: a header, one question, and at most one answer that points back at it. */
#include "runtime/confined/egress/dns.h"

#include <sys/socket.h>
#include <unistd.h>

#include "runtime/lib/wire/protocol.h"

enum { HEADER_BYTES = 12, QUERY_BYTES_MAX = 1232, TTL_SECONDS = 60 };
enum {
	IS_REPLY = 0x8000,
	OPCODE = 0x7800,
	AUTHORITATIVE = 0x0400,
	RECURSION_DESIRED = 0x0100,
	RECURSION_AVAILABLE = 0x0080
};
enum { NO_ERROR, FORMAT_ERROR, NO_SUCH_NAME = 3, NOT_IMPLEMENTED };
enum { TYPE_A = 1, CLASS_INTERNET = 1, POINTER = 0xc000 };

struct question {
	struct span bytes;
	struct host name;
	bool is_name; /* one that a host could have */
	unsigned type, class;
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
static bool read_question(struct span body, struct question *question)
{
	auto_buffer struct buffer text = { 0 };
	struct span rest = body, length, label, tail;
	bool dotted = false;

	while (span_take(&rest, 1, &length) && length.data[0] != 0) {
		if ((unsigned char)length.data[0] > HOST_LABEL_MAX ||
		    !span_take(&rest, (unsigned char)length.data[0], &label))
			return false;
		dotted |= span_has(label, '.');
		buffer_add_span(&text, label);
		buffer_add_byte(&text, '.');
	}
	if (!span_take(&rest, 4, &tail))
		return false;
	question->bytes = span_first(body, body.length - rest.length);
	question->is_name = !dotted && host_parse(buffer_span(&text), &question->name);
	question->type = number_at(tail, 0);
	question->class = number_at(tail, 2);
	return true;
}

/* Other names under .arpa are hosts: home.arpa is for home networks (RFC 8375). */
static bool is_reverse(const struct host *name)
{
	struct span text = span_of(name->text);

	return span_ends(text, ".in-addr.arpa") || span_ends(text, ".ip6.arpa");
}

static bool address_of(const struct host *name, dns_assigner *assign, void *context,
		       struct address *address)
{
	/* RFC 6761: these are the asker's own. */
	if (host_is_loopback(name)) {
		*address = address_from_v4(INADDR_LOOPBACK);
		return true;
	}
	return assign(context, name, address);
}

void dns_answer(struct buffer *reply, struct span query, dns_assigner *assign, void *context)
{
	struct question question = { 0 };
	struct address address;
	unsigned code = NO_ERROR;
	bool answered = false;

	if (query.length < HEADER_BYTES || (number_at(query, 2) & IS_REPLY))
		return;
	if (number_at(query, 2) & OPCODE)
		code = NOT_IMPLEMENTED;
	else if (number_at(query, 4) != 1 ||
		 !read_question(span_after(query, HEADER_BYTES), &question))
		code = FORMAT_ERROR;
	else if (!question.is_name || is_reverse(&question.name))
		code = NO_SUCH_NAME;
	else if (question.type == TYPE_A && question.class == CLASS_INTERNET)
		answered = address_of(&question.name, assign, context, &address);

	add_number(reply, number_at(query, 0));
	add_number(reply, (number_at(query, 2) & (OPCODE | RECURSION_DESIRED)) | IS_REPLY |
				  AUTHORITATIVE | RECURSION_AVAILABLE | code);
	add_number(reply, question.bytes.length > 0);
	add_number(reply, answered);
	add_number(reply, 0);
	add_number(reply, 0);
	buffer_add_span(reply, question.bytes);
	if (!answered)
		return;

	const unsigned record[] = { POINTER | HEADER_BYTES,
				    TYPE_A,
				    CLASS_INTERNET,
				    0,
				    TTL_SECONDS,
				    4,
				    address_to_v4(address) >> 16,
				    address_to_v4(address) };
	for (size_t i = 0; i < COUNT(record); i++)
		add_number(reply, record[i]);
}

/* The keeper hands out fake IPs. False if it does not take the name. */
static bool ask_keeper(void *context, const struct host *name, struct address *address)
{
	const struct egress *egress = context;
	auto_message struct message message = { .type = MSG_NAME };

	message_put_span(&message, span_of(name->text));
	egress_report(egress, &message);
	if (message_receive(egress->reports, &message) <= 0)
		_exit(1);
	*address = address_from_v4((uint32_t)message_get_number(&message, UINT32_MAX));
	return !message.malformed;
}

static void on_query(int socket, short what, void *egress)
{
	auto_buffer struct buffer reply = { 0 };
	char query[QUERY_BYTES_MAX];
	union socket_address asker;
	socklen_t length = sizeof(asker);
	ssize_t got = recvfrom(socket, query, sizeof(query), 0, &asker.any, &length);

	if (got > 0)
		dns_answer(&reply, (struct span){ query, (size_t)got }, ask_keeper, egress);
	if (buffer_length(&reply) > 0)
		sendto(socket, buffer_span(&reply).data, buffer_length(&reply), 0, &asker.any,
		       length);
}

void dns_serve(struct egress *egress, int socket)
{
	event_watch(egress->loop, socket, EV_READ, on_query, egress);
}

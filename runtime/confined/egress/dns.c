#include "runtime/confined/egress/dns.h"

#include <arpa/nameser.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "policy/decide.h"
#include "runtime/confined/egress/confine.h"
#include "runtime/confined/egress/dns_message.h"
#include "runtime/confined/egress/resolver.h"
#include "runtime/lib/wire/protocol.h"

enum { QUERY_BYTES_MAX = 1232, LOOKUPS_MAX = 256, TYPE_SVCB = 64, TYPE_HTTPS = 65 };

struct asking {
	struct egress *egress;
	int socket;
	union socket_address asker;
	socklen_t asker_length;
	char bytes[QUERY_BYTES_MAX];
	struct dns_query query;
	struct waiter waiter;
};

static void send_reply(const struct asking *asking, const struct buffer *reply)
{
	sendto(asking->socket, buffer_span(reply).data, buffer_length(reply), 0, &asking->asker.any,
	       asking->asker_length);
}

static void reply(const struct asking *asking, enum dns_code code, const struct address *addresses,
		  size_t count)
{
	auto_buffer struct buffer bytes = { 0 };

	dns_reply(&bytes, &asking->query, code, addresses, count);
	send_reply(asking, &bytes);
}

/*
 * The keeper has to know which name a connection is for. It notes the real addresses, and for want
 * of any that lead outside hands out a fake IP. Returns whether it did that.
 */
static bool tell_keeper(const struct asking *asking, const struct address *addresses, size_t count,
			struct address *ret_fake)
{
	auto_message struct message message = { .type = MSG_NAME };

	message_put_span(&message, span_of(asking->query.name.text));
	message_put_span(&message,
			 (struct span){ (const char *)addresses, count * sizeof(*addresses) });
	egress_report(asking->egress, &message);
	if (message_receive(asking->egress->reports, &message) <= 0)
		_exit(1);
	*ret_fake = address_from_v4((uint32_t)message_get_number(&message, UINT32_MAX));
	return !message.malformed;
}

static void reply_with(const struct asking *asking, const struct address *addresses, size_t count)
{
	struct address fake;

	if ((count > 0 || asking->query.type == ns_t_a) &&
	    tell_keeper(asking, addresses, count, &fake))
		reply(asking, DNS_FINE, &fake, 1);
	else
		reply(asking, DNS_FINE, addresses, count);
}

static bool is_for_address(const struct asking *asking)
{
	return asking->query.type == ns_t_a || asking->query.type == ns_t_aaaa;
}

/* Behind a proxy, a name that cannot be looked up here may still be reached. */
static void on_resolved(void *owner, const struct resolved *resolved)
{
	auto_free struct asking *asking = owner;
	auto_buffer struct buffer bytes = { 0 };

	asking->egress->lookups--;
	if (is_for_address(asking) &&
	    (resolved->count > 0 || asking->egress->policy->proxy.origin)) {
		reply_with(asking, resolved->addresses, resolved->count);
		return;
	}

	/* The keeper journals only the names that it is asked about. This one left too. */
	egress_note(asking->egress, &(struct note){ NOTE_DNS, NOTE_ALLOWED,
						    .fields[NOTE_HOST] = asking->query.name.text });
	if (resolved->reply.length > 0) {
		dns_relay(&bytes, &asking->query, resolved->reply);
		send_reply(asking, &bytes);
	} else {
		reply(asking,
		      resolved->is_missing    ? DNS_NO_SUCH_NAME :
		      resolved->is_unanswered ? DNS_SERVER_FAILED :
						DNS_FINE,
		      NULL, 0);
	}
}

static void look_up(struct asking **variable)
{
	struct asking *asking = *variable;

	if (asking->egress->lookups == LOOKUPS_MAX) {
		reply(asking, DNS_SERVER_FAILED, NULL, 0);
		return;
	}
	asking->egress->lookups++;
	asking->waiter = (struct waiter){ on_resolved, take_pointer(variable) };

	const struct resolved *known =
		resolver_ask(asking->egress->resolver, &asking->query.name,
			     is_for_address(asking) ? 0 : asking->query.type, &asking->waiter);
	if (known)
		on_resolved(asking, known);
}

/* Only those for a whole zone or every type are above 250. SVCB and HTTPS could hide the SNI. */
static bool is_relayed(unsigned type)
{
	return type != 0 && type != TYPE_SVCB && type != TYPE_HTTPS &&
	       (type < ns_t_tkey || type > ns_t_any);
}

/* Other names under .arpa are hosts: home.arpa is for home networks (RFC 8375). */
static bool never_exists(const struct host *name)
{
	struct span text = span_of(name->text);

	return span_ends(text, ".in-addr.arpa") || span_ends(text, ".ip6.arpa") ||
	       span_ends(text, ".invalid") || span_is(text, "invalid");
}

static void answer(struct asking **variable)
{
	const struct asking *asking = *variable;
	const struct policy *policy = asking->egress->policy;
	const struct host *name = &asking->query.name;
	const struct egress_section *section =
		asking->egress->inspection == INSPECT_HONEYPOT ?
			NULL :
			policy_section_for_lookup(policy, name, !is_for_address(asking));
	bool is_real = policy->real_answers.value &&
		       asking->egress->inspection != INSPECT_HONEYPOT &&
		       strcmp(name->text, INFERENCE_HOST) != 0;
	struct address address = address_from_v4(INADDR_LOOPBACK);

	if (host_is_loopback(name)) { /* RFC 6761: these are the asker's own */
		reply(asking, DNS_FINE, &address, 1);
	} else if (never_exists(name) && !(section && section->origin)) {
		reply(asking, DNS_NO_SUCH_NAME, NULL, 0);
	} else if (!section && is_real && policy->otherwise.value != OTHERWISE_ASK) {
		if (asking->query.type == ns_t_a)
			tell_keeper(asking, NULL, 0, &address); /* which writes the denial down */
		reply(asking, DNS_NO_SUCH_NAME, NULL, 0);
	} else if (!section ||
		   !(is_for_address(asking) ? is_real : is_relayed(asking->query.type))) {
		reply_with(asking, NULL, 0);
	} else if (section->addresses.count > 0) {
		reply_with(asking, section->addresses.items,
			   is_for_address(asking) ? section->addresses.count : 0);
	} else {
		look_up(variable);
	}
}

static void on_query(int socket, short what, void *argument)
{
	struct egress *egress = argument;
	auto_free struct asking *asking = xcalloc(1, sizeof(*asking));
	struct error err;

	/* The query stays in the socket for the next egress. */
	if (confine_check_resolver(&err) < 0) {
		message_send_error(egress->reports, &err);
		_exit(1);
	}
	*asking = (struct asking){ egress, socket, .asker_length = sizeof(asking->asker) };

	ssize_t got = egress->policy ? recvfrom(socket, asking->bytes, sizeof(asking->bytes), 0,
						&asking->asker.any, &asking->asker_length) :
				       0;
	if (got <= 0 || !dns_read((struct span){ asking->bytes, (size_t)got }, &asking->query))
		return;
	if (asking->query.code != DNS_FINE)
		reply(asking, asking->query.code, NULL, 0);
	else
		answer(&asking);
}

void dns_serve(struct egress *egress, int socket)
{
	event_watch(egress->loop, socket, EV_READ, on_query, egress);
}

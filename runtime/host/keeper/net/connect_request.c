#include "runtime/host/keeper/net/connect_request.h"

#include <errno.h>

#include "runtime/lib/isolate/network.h"

void connect_request_put(struct message *message, const struct connect_request *request)
{
	message_put_text(message, request->to.host.text);
	message_put_number(message, request->to.port);
	message_put_list(message, request->to.programs.items);
	message_put_number(message, request->command);
	message_put_number(message, request->to.process);
}

static bool end_of(int socket, bool peer, struct address *address, uint16_t *port)
{
	union socket_address name = { 0 };
	socklen_t length = sizeof(name);

	return (peer ? getpeername(socket, &name.any, &length) :
		       getsockname(socket, &name.any, &length)) == 0 &&
	       address_from_socket(&name, address, port);
}

/* Any IPv4 address is local, so the peer keeps the one asked for. IPv6 goes over IPv4 as well. */
int endpoints_connect(const struct keeper *keeper, int socket,
		      const struct connect_request *request, uint16_t port, struct endpoints *ends)
{
	union socket_address target;

	*ends = (struct endpoints){ .to = request->address };
	if (!address_is_v4(request->address)) {
		ends->to = network_own_address(keeper->policy->fake_ip_range.first);
		setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
	}

	socklen_t length = address_to_socket(ends->to, port, request->family, &target);
	int result = connect(socket, &target.any, length) == 0 ? 0 : errno;
	end_of(socket, false, &ends->from, &ends->from_port);
	return result;
}

bool endpoints_of_accepted(int socket, struct endpoints *ends)
{
	uint16_t port;

	return end_of(socket, true, &ends->from, &ends->from_port) &&
	       end_of(socket, false, &ends->to, &port);
}

bool endpoints_equal(const struct endpoints *a, const struct endpoints *b)
{
	return a->from_port == b->from_port && address_equal(a->from, b->from) &&
	       address_equal(a->to, b->to);
}

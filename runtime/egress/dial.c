#include "runtime/egress/dial.h"

#include <errno.h>
#include <string.h>

#include "runtime/base/clock.h"
#include "runtime/base/fd.h"

bool peer_suits(const struct peer *peer, const struct egress_section *section,
		const struct host *host)
{
	return peer->pinned == (section->addresses.count > 0) &&
	       policy_admits_address(section, host, peer->address, peer->is_this_machine);
}

static void on_socket(int socket, short what, void *argument);

static int start_connecting(struct dial *dial)
{
	int family = address_is_v4(dial->peer.address) ? AF_INET : AF_INET6, on = 1;
	union socket_address target;
	socklen_t length = address_to_socket(dial->peer.address, dial->to->port, family, &target);
	struct timeval patience = clock_interval(
		dial->tried < dial->candidates.count ? DIAL_NEXT_ADDRESS_MS : DIAL_MS);

	dial->socket = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (dial->socket < 0 ||
	    (connect(dial->socket, &target.any, length) < 0 && errno != EINPROGRESS))
		return -1;
	setsockopt(dial->socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
	dial->event = must(event_new(dial->egress->loop, dial->socket, EV_WRITE, on_socket, dial));
	return event_add(dial->event, &patience);
}

static void try_next(struct dial *dial)
{
	while (dial->tried < dial->candidates.count) {
		struct address address = dial->candidates.addresses[dial->tried++];
		struct peer peer = { address,
				     resolver_is_this_machine(dial->egress->resolver, address),
				     dial->section->addresses.count > 0 };

		event_drop(&dial->event);
		close_fd(&dial->socket);
		dial->peer = peer;
		if (!peer_suits(&peer, dial->section, &dial->to->host))
			continue;
		if (start_connecting(dial) == 0)
			return;
		dial->cause = errno;
	}
	dial->state = dial->cause == 0 && dial->candidates.count > 0 ? DIAL_FORBIDDEN : DIAL_FAILED;
}

static void on_socket(int socket, short what, void *argument)
{
	struct dial *dial = argument;
	socklen_t length = sizeof(dial->cause);

	event_drop(&dial->event);
	if ((what & EV_TIMEOUT) ||
	    getsockopt(socket, SOL_SOCKET, SO_ERROR, &dial->cause, &length) < 0)
		dial->cause = ETIMEDOUT;
	if (dial->cause == 0)
		dial->state = DIAL_CONNECTED;
	else
		try_next(dial);
	if (dial->state != DIAL_PENDING)
		dial->wake(dial->owner);
}

static void on_resolved(void *owner, const struct resolved *resolved)
{
	struct dial *dial = owner;

	dial->candidates = *resolved;
	try_next(dial);
	if (dial->state != DIAL_PENDING)
		dial->wake(dial->owner);
}

void dial_start(struct dial *dial)
{
	const struct addresses *pinned = &dial->section->addresses;
	struct resolved *candidates = &dial->candidates;

	dial->socket = -1;
	dial->inquiry = (struct inquiry){ on_resolved, dial };
	if (pinned->count > 0) {
		candidates->count = smaller(pinned->count, RESOLVED_MAX);
		memcpy(candidates->addresses, pinned->items,
		       candidates->count * sizeof(struct address));
	} else if (dial->to->host.literal) {
		candidates->addresses[candidates->count++] = dial->to->host.address;
	} else {
		const struct resolved *known =
			resolver_ask(dial->egress->resolver, &dial->to->host, &dial->inquiry);

		if (!known)
			return;
		*candidates = *known;
	}
	try_next(dial);
}

void dial_close(struct dial *dial)
{
	resolver_cancel(&dial->inquiry);
	event_drop(&dial->event);
	close_fd(&dial->socket);
}

char *dial_explain(const struct dial *dial)
{
	if (dial->cause == 0)
		return xformat("cannot look up %s: %s", dial->to->host.text,
			       dial->candidates.failure);
	return xformat("cannot connect to %s: %s",
		       authority_text(&dial->to->host, dial->to->port).text, strerror(dial->cause));
}

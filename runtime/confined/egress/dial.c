#include "runtime/confined/egress/dial.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "runtime/confined/egress/upstream_proxy.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"

bool peer_suits(const struct peer *peer, const struct egress_section *section,
		const struct host *host)
{
	return peer->pinned == (section->addresses.count > 0) &&
	       (peer->unknown ||
		policy_admits_address(section, host, peer->address, peer->is_this_machine));
}

static void on_proxy(int socket, short what, void *argument);

static struct event *await_socket(const struct dial *dial, int socket, short what,
				  event_callback_fn callback, void *argument)
{
	struct timeval patience = clock_interval(dial->patience_ms);
	struct event *event = must(event_new(dial->egress->loop, socket, what, callback, argument));

	event_add(event, &patience);
	return event;
}

/* Returns its socket. */
static int end_attempt(struct attempt *attempt)
{
	int socket = event_get_fd(attempt->event);

	event_drop(&attempt->event);
	attempt->dial->under_way--;
	return socket;
}

static void end_attempts(struct dial *dial)
{
	event_drop(&dial->next_address);
	for (size_t i = 0; i < dial->tried; i++)
		if (dial->attempts[i].event)
			close(end_attempt(&dial->attempts[i]));
}

static void on_connected(struct dial *dial, int socket, struct peer peer)
{
	end_attempts(dial);
	dial->socket = socket;
	dial->peer = peer;
	dial->cause = 0;
	setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
	if (!dial->through_proxy || dial->proxy_forwards) {
		dial->state = DIAL_CONNECTED;
	} else if (proxy_request_tunnel(dial->egress, socket, &dial->to->host, dial->to->port) <
		   0) {
		dial->cause = errno;
		dial->state = DIAL_FAILED;
	} else {
		dial->event = await_socket(dial, socket, EV_READ, on_proxy, dial);
	}
}

static void on_attempt(int socket, short what, void *argument);

/* Returns 0 or an errno value. */
static int start_connecting(struct attempt *attempt, struct address address, uint16_t port)
{
	struct dial *dial = attempt->dial;
	int family = address_is_v4(address) ? AF_INET : AF_INET6;
	union socket_address target;
	socklen_t length = address_to_socket(address, port, family, &target);
	auto_fd int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return errno;

	/* A server on this machine has answered by the time the first call returns. */
	int result = connect(fd, &target.any, length);
	if (result < 0 && errno == EINPROGRESS)
		result = connect(fd, &target.any, length);
	if (result < 0 && errno != EALREADY)
		return errno;
	if (result == 0) {
		on_connected(dial, take_fd(&fd), attempt->peer);
	} else {
		attempt->event = await_socket(dial, take_fd(&fd), EV_WRITE, on_attempt, attempt);
		dial->under_way++;
	}
	return 0;
}

static bool admit(struct dial *dial, struct address address)
{
	dial->peer =
		(struct peer){ address, resolver_is_this_machine(dial->egress->resolver, address),
			       dial->section->addresses.count > 0 };
	return peer_suits(&dial->peer, dial->section, &dial->to->host);
}

static void on_next_address(int fd, short what, void *dial);

/* A proxy's address is not checked, since the policy itself names the proxy. */
static void try_next(struct dial *dial)
{
	uint16_t port = dial->through_proxy ? dial->egress->policy->proxy.url.port : dial->to->port;

	if (!dial->attempts)
		dial->attempts = xcalloc(dial->candidates.count + 1, sizeof(*dial->attempts));
	while (dial->tried < dial->candidates.count) {
		struct attempt *attempt = &dial->attempts[dial->tried];
		struct address address = dial->candidates.addresses[dial->tried++];

		if (!dial->through_proxy && !admit(dial, address))
			continue;
		*attempt = (struct attempt){ dial, dial->peer };

		int cause = start_connecting(attempt, address, port);
		if (attempt->event && dial->tried < dial->candidates.count)
			event_after(dial->egress->loop, &dial->next_address, DIAL_NEXT_ADDRESS_MS,
				    on_next_address, dial);
		if (cause == 0)
			return;
		dial->cause = cause;
	}
	if (dial->under_way == 0)
		dial->state = dial->cause == 0 && dial->candidates.count > 0 ? DIAL_FORBIDDEN :
									       DIAL_FAILED;
}

static void report(struct dial *dial)
{
	if (dial->state != DIAL_PENDING)
		dial->wake(dial->owner);
}

static void on_next_address(int fd, short what, void *dial)
{
	try_next(dial);
	report(dial);
}

static int cause_on(int socket, short what)
{
	int cause;
	socklen_t length = sizeof(cause);

	return (what & EV_TIMEOUT) ||
			       getsockopt(socket, SOL_SOCKET, SO_ERROR, &cause, &length) < 0 ?
		       ETIMEDOUT :
		       cause;
}

static void on_attempt(int socket, short what, void *argument)
{
	struct attempt *attempt = argument;
	struct dial *dial = attempt->dial;

	dial->cause = cause_on(end_attempt(attempt), what);
	if (dial->cause == 0) {
		on_connected(dial, socket, attempt->peer);
	} else {
		close(socket);
		event_drop(&dial->next_address);
		try_next(dial);
	}
	report(dial);
}

static void read_proxy_answer(struct dial *dial)
{
	dial->proxy_status = proxy_read_answer(dial->socket, &dial->proxy_answer);
	if (dial->proxy_status == 0) {
		dial->event = await_socket(dial, dial->socket, EV_READ, on_proxy, dial);
		return;
	}
	dial->state = dial->proxy_status / 100 == 2 ? DIAL_CONNECTED : DIAL_FAILED;
	dial->cause = dial->state == DIAL_FAILED ? EPROTO : 0;
}

static void on_proxy(int socket, short what, void *argument)
{
	struct dial *dial = argument;

	event_drop(&dial->event);
	dial->cause = cause_on(socket, what);
	if (dial->cause != 0)
		dial->state = DIAL_FAILED;
	else
		read_proxy_answer(dial);
	report(dial);
}

static void find_addresses(struct dial *dial, const struct host *host);

/*
 * A proxy does its own lookup, so the check cannot bind it. Still, a name that is known here to
 * lead anywhere forbidden is not handed to it.
 */
static void use_candidates(struct dial *dial)
{
	const struct proxy *proxy = &dial->egress->policy->proxy;

	if (dial->is_trial) {
		dial->state = dial->candidates.count > 0 ? DIAL_FORBIDDEN : DIAL_ADMITTED;
		for (size_t i = 0; i < dial->candidates.count; i++)
			if (admit(dial, dial->candidates.addresses[i]))
				dial->state = DIAL_ADMITTED;
		return;
	}
	if (dial->through_proxy || !proxy->origin || dial->section->addresses.count > 0 ||
	    host_is_loopback(&dial->to->host) ||
	    host_patterns_match(&proxy->exceptions, &dial->to->host)) {
		try_next(dial);
		return;
	}
	dial->peer.unknown = true;
	for (size_t i = 0; i < dial->candidates.count; i++) {
		if (!admit(dial, dial->candidates.addresses[i])) {
			dial->state = DIAL_FORBIDDEN;
			return;
		}
	}
	dial->through_proxy = true;
	find_addresses(dial, &proxy->url.host);
}

static void on_resolved(void *owner, const struct resolved *resolved)
{
	struct dial *dial = owner;

	dial->candidates = *resolved;
	use_candidates(dial);
	report(dial);
}

static void find_addresses(struct dial *dial, const struct host *host)
{
	struct resolved itself = { { host->address }, 1 };
	bool may_ask =
		!dial->is_trial || policy_section_for_lookup(dial->egress->policy, host, false);

	if (!host->literal && !may_ask)
		resolver_recall(dial->egress->resolver, host, &itself);

	const struct resolved *known =
		host->literal || !may_ask ?
			&itself :
			resolver_ask(dial->egress->resolver, host, 0, &dial->waiter);

	if (known) {
		dial->candidates = *known;
		use_candidates(dial);
	}
}

void dial_start(struct dial *dial)
{
	const struct addresses *pinned = &dial->section->addresses;

	dial->socket = -1;
	dial->waiter = (struct waiter){ on_resolved, dial };
	if (pinned->count == 0) {
		find_addresses(dial, &dial->to->host);
		return;
	}
	dial->candidates.count = smaller(pinned->count, RESOLVED_MAX);
	memcpy(dial->candidates.addresses, pinned->items,
	       dial->candidates.count * sizeof(struct address));
	use_candidates(dial);
}

void dial_close(struct dial *dial)
{
	if (!dial->egress) /* it was never started */
		return;
	resolver_cancel(&dial->waiter);
	end_attempts(dial);
	free(take_pointer(&dial->attempts));
	dial->tried = 0;
	event_drop(&dial->event);
	close_fd(&dial->socket);
	buffer_free(&dial->proxy_answer);
}

struct address_text dial_address(const struct dial *dial)
{
	bool has_dialled = !dial->through_proxy && dial->tried > 0 && dial->state != DIAL_FORBIDDEN;

	return has_dialled ? address_text(dial->peer.address) : (struct address_text){ "" };
}

char *dial_explain(const struct dial *dial)
{
	const struct url *proxy = &dial->egress->policy->proxy.url;
	auto_free char *whom =
		dial->through_proxy ?
			xformat("the proxy %s", authority_text(&proxy->host, proxy->port).text) :
			xstrdup(authority_text(&dial->to->host, dial->cause ? dial->to->port : 0)
					.text);

	if (dial->proxy_status > 0)
		return xformat("%s answered %d%s", whom, dial->proxy_status,
			       dial->proxy_status == 407 ? "; check 'proxy_credentials'" : "");
	if (dial->cause == 0)
		return xformat("cannot look up %s: %s", whom, dial->candidates.failure);
	return xformat("cannot connect to %s: %s", whom, strerror(dial->cause));
}

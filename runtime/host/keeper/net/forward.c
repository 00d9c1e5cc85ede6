#include "runtime/host/keeper/net/forward.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "runtime/host/keeper/limits/pause.h"
#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/host/keeper/net/private.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/layout.h"

struct forward {
	struct net *net;
	struct acceptor acceptor;
	struct address address;
	uint16_t port, sandbox_port;
	struct channel *client; /* NULL if it is detached */
	LIST_ENTRY(forward) link;
};

/* A connection from the host, or a client that wants one, waiting for init. */
struct incoming {
	int socket;
	uint16_t port;
	struct channel *client;
	STAILQ_ENTRY(incoming) link;
};

static void await_sockets(struct net *net, struct incoming wanted)
{
	struct incoming *incoming = xmalloc(sizeof(*incoming));

	*incoming = wanted;
	STAILQ_INSERT_TAIL(&net->incoming, incoming, link);
	channel_send(net->keeper->init, &(struct message){ .type = MSG_SOCKETS });
}

static void on_accepted(void *owner, int socket)
{
	struct forward *forward = owner;

	if (pause_is_on(forward->net->limiter)) {
		socket_reset_on_close(socket);
		close(socket);
		return;
	}

	await_sockets(forward->net, (struct incoming){ socket, forward->sandbox_port });
}

int forward_visit(struct net *net, struct channel *client, struct message *request,
		  struct error *err)
{
	uint16_t port = (uint16_t)message_get_number(request, UINT16_MAX);

	if (port <= PENDING_PORT)
		return fail(err, ERR_INVALID, "port %u is Cordon's own; use one above %d", port,
			    PENDING_PORT);
	pause_end(net->limiter);
	await_sockets(net, (struct incoming){ -1, port, client });
	return 0;
}

/* On loopback a refusal has come by the time connect() returns. */
static bool reaches(int socket, int family, uint16_t port)
{
	static const struct address loopback6 = { { [15] = 1 } };
	union socket_address target;
	socklen_t length =
		address_to_socket(family == AF_INET ? address_from_v4(INADDR_LOOPBACK) : loopback6,
				  port, family, &target);

	return fd_set_nonblocking(socket) == 0 &&
	       (connect(socket, &target.any, length) == 0 || errno == EINPROGRESS) &&
	       poll(&(struct pollfd){ .fd = socket }, 1, 0) == 0;
}

/* Returns a connection to that port, or -1. */
static int connect_inside(struct message *sockets, uint16_t port)
{
	static const int families[] = { AF_INET, AF_INET6 };

	for (unsigned i = 0; i < COUNT(families); i++) {
		auto_fd int inside = message_take_fd(sockets, FD_IPV4 + i);

		if (inside >= 0 && reaches(inside, families[i], port))
			return take_fd(&inside);
	}
	return -1;
}

void forward_hear_init(struct net *net, struct message *message)
{
	auto_free struct incoming *incoming = STAILQ_FIRST(&net->incoming);
	auto_message struct message answer = { .type = MSG_DONE };

	if (!incoming)
		return;
	STAILQ_REMOVE_HEAD(&net->incoming, link);

	int inside = connect_inside(message, incoming->port);
	if (inside >= 0)
		message_put_fd(&answer, FD_CALLER, inside);
	if (incoming->client)
		channel_send(incoming->client, &answer);
	if (incoming->socket < 0)
		return;
	answer.type = MSG_PAIR;
	message_put_fd(&answer, FD_VISITOR, incoming->socket);
	if (inside >= 0)
		egress_link_start_and_send(net, &answer);
	else
		socket_reset_on_close(incoming->socket);
}

static void log_change(const struct forward *forward, const char *event)
{
	auto_free char *detail =
		xformat("%s port %u", address_text(forward->address).text, forward->port);

	keeper_log(forward->net->keeper, event, detail);
}

int forward_start(struct net *net, struct channel *client, struct message *request,
		  struct error *err)
{
	bool detached = message_get_number(request, 1);
	uint16_t inside = (uint16_t)message_get_number(request, UINT16_MAX);
	auto_fd int listener = message_take_fd(request, FD_LISTENER);
	struct forward made = { net, .sandbox_port = inside, .client = detached ? NULL : client };
	union socket_address bound = { 0 };
	socklen_t length = sizeof(bound);

	if (getsockname(listener, &bound.any, &length) < 0 ||
	    !address_from_socket(&bound, &made.address, &made.port))
		return fail(err, errno, "the keeper did not get the listening socket");

	struct forward *forward = xcalloc(1, sizeof(*forward));
	*forward = made;
	forward->acceptor = (struct acceptor){ take_fd(&listener), on_accepted, forward };
	acceptor_start(&forward->acceptor, net->keeper->loop);
	LIST_INSERT_HEAD(&net->forwards, forward, link);
	pause_end(net->limiter);
	log_change(forward, "forwarding");
	return 0;
}

/* Ends those of one port, or else of one client. Returns how many. */
static size_t end_matching(struct net *net, uint16_t port, const struct channel *client)
{
	size_t ended = 0;

	for (struct forward *forward = LIST_FIRST(&net->forwards), *next; forward; forward = next) {
		next = LIST_NEXT(forward, link);
		if (client ? forward->client != client : forward->port != port)
			continue;
		if (!client && forward->client)
			channel_send(forward->client, &(struct message){ .type = MSG_DONE });
		log_change(forward, "forward-ended");
		acceptor_close(&forward->acceptor);
		LIST_REMOVE(forward, link);
		free(forward);
		ended++;
	}
	return ended;
}

int forward_stop(struct net *net, struct message *request, struct error *err)
{
	uint16_t port = (uint16_t)message_get_number(request, UINT16_MAX);

	if (end_matching(net, port, NULL) == 0)
		return fail(err, ERR_NOT_FOUND,
			    "port %u is not forwarded to '%s'; see 'cordon forward list'", port,
			    net->keeper->sandbox.name);
	return 0;
}

void forward_abandon(struct net *net, const struct channel *client)
{
	struct incoming *incoming;

	STAILQ_FOREACH(incoming, &net->incoming, link)
	if (incoming->client == client)
		incoming->client = NULL;
	end_matching(net, 0, client);
}

json_t *forward_describe(const struct net *net)
{
	json_t *list = must(json_array());
	const struct forward *forward;

	LIST_FOREACH(forward, &net->forwards, link)
		json_array_insert_new(
			list, 0,
			json_pack("{s:s, s:s, s:i, s:i}", "sandbox", net->keeper->sandbox.name,
				  "address", address_text(forward->address).text, "port",
				  forward->port, "sandbox_port", forward->sandbox_port));
	return list;
}

#include "runtime/host/keeper/net/forward.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/protocol.h"

struct forward {
	struct keeper *keeper;
	struct acceptor acceptor;
	struct address address;
	uint16_t port;
	struct client *client; /* NULL if it is detached */
	LIST_ENTRY(forward) link;
};

/* A connection from the host, waiting for init. */
struct visitor {
	int socket;
	uint16_t port;
	STAILQ_ENTRY(visitor) link;
};

static STAILQ_HEAD(, visitor) visitors = STAILQ_HEAD_INITIALIZER(visitors);

static void on_accepted(void *owner, int socket)
{
	struct forward *forward = owner;

	if (forward->keeper->pause.paused) {
		socket_reset_on_close(socket);
		close(socket);
		return;
	}

	struct visitor *visitor = xcalloc(1, sizeof(*visitor));

	*visitor = (struct visitor){ socket, forward->port };
	STAILQ_INSERT_TAIL(&visitors, visitor, link);
	channel_send(forward->keeper->init, &(struct message){ .type = MSG_SOCKETS });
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

void forward_hear_init(struct keeper *keeper, struct message *message)
{
	static const int families[] = { AF_INET, AF_INET6 };
	auto_free struct visitor *visitor = STAILQ_FIRST(&visitors);
	auto_message struct message order = { .type = MSG_PAIR };

	if (!visitor)
		return;
	STAILQ_REMOVE_HEAD(&visitors, link);
	message_put_fd(&order, FD_VISITOR, visitor->socket);
	for (unsigned i = 0; i < COUNT(families); i++) {
		auto_fd int inside = message_take_fd(message, FD_IPV4 + i);

		if (inside >= 0 && reaches(inside, families[i], visitor->port)) {
			message_put_fd(&order, FD_CALLER, take_fd(&inside));
			egress_link_order(keeper, &order);
			return;
		}
	}
	socket_reset_on_close(visitor->socket);
}

static void log_change(const struct forward *forward, const char *event)
{
	auto_free char *detail =
		xformat("%s port %u", address_text(forward->address).text, forward->port);

	keeper_log(forward->keeper, event, detail);
}

int forward_start(struct client *client, struct message *request, struct error *err)
{
	bool detached = message_get_number(request, 1);
	auto_fd int listener = message_take_fd(request, FD_LISTENER);
	struct forward made = { client->keeper, .client = detached ? NULL : client };
	union socket_address bound = { 0 };
	socklen_t length = sizeof(bound);

	if (getsockname(listener, &bound.any, &length) < 0 ||
	    !address_from_socket(&bound, &made.address, &made.port))
		return fail(err, errno, "the keeper did not get the listening socket");

	struct forward *forward = xcalloc(1, sizeof(*forward));
	*forward = made;
	forward->acceptor = (struct acceptor){ take_fd(&listener), on_accepted, forward };
	acceptor_start(&forward->acceptor, client->keeper->loop);
	LIST_INSERT_HEAD(&client->keeper->forwards, forward, link);
	pause_end(client->keeper);
	log_change(forward, "forwarding");
	client_send_done(client);
	return 0;
}

/* Ends those of one port, or else of one client. Returns how many. */
static size_t end_matching(struct keeper *keeper, uint16_t port, const struct client *client)
{
	size_t ended = 0;

	for (struct forward *forward = LIST_FIRST(&keeper->forwards), *next; forward;
	     forward = next) {
		next = LIST_NEXT(forward, link);
		if (client ? forward->client != client : forward->port != port)
			continue;
		if (!client && forward->client)
			client_send_done(forward->client);
		log_change(forward, "forward-ended");
		acceptor_close(&forward->acceptor);
		LIST_REMOVE(forward, link);
		free(forward);
		ended++;
	}
	return ended;
}

int forward_stop(struct client *client, struct message *request, struct error *err)
{
	uint16_t port = (uint16_t)message_get_number(request, UINT16_MAX);

	if (end_matching(client->keeper, port, NULL) == 0)
		return fail(err, 0, "port %u is not forwarded to '%s'; see 'cordon forward list'",
			    port, client->keeper->sandbox.name);
	client_send_done(client);
	return 0;
}

void forward_abandon(const struct client *client)
{
	end_matching(client->keeper, 0, client);
}

json_t *forward_describe(const struct keeper *keeper)
{
	json_t *list = must(json_array());
	const struct forward *forward;

	LIST_FOREACH(forward, &keeper->forwards, link)
		json_array_insert_new(list, 0,
				      json_pack("{s:s, s:s, s:i}", "sandbox", keeper->sandbox.name,
						"address", address_text(forward->address).text,
						"port", forward->port));
	return list;
}

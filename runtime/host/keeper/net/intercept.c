#include "runtime/host/keeper/net/intercept.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/host/keeper/net/private.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/wire/layout.h"

enum {
	EXPECTED_MAX = 4096, /* nearly always one: on loopback a handshake ends within connect() */
	EXPECTED_MS = 10 * 1000,
};

struct expected {
	struct connect_request request;
	struct endpoints ends;
	uint64_t deadline;
	TAILQ_ENTRY(expected) link;
};

struct intercept {
	struct net *net;
	struct acceptor acceptor;
	TAILQ_HEAD(, expected) expected;
	size_t expected_count;
};

static void forget(struct intercept *intercept, struct expected *expected)
{
	TAILQ_REMOVE(&intercept->expected, expected, link);
	intercept->expected_count--;
	strings_free(&expected->request.to.programs);
	free(expected);
}

static void forget_stale(struct intercept *intercept)
{
	uint64_t now = clock_milliseconds();

	for (struct expected *oldest = TAILQ_FIRST(&intercept->expected), *next; oldest;
	     oldest = next) {
		if (oldest->deadline > now && intercept->expected_count < EXPECTED_MAX)
			break;
		next = TAILQ_NEXT(oldest, link);
		forget(intercept, oldest);
	}
}

static struct expected *find(const struct intercept *intercept, int accepted)
{
	struct expected *expected;
	struct endpoints ends;

	if (!endpoints_of_accepted(accepted, &ends))
		return NULL;
	TAILQ_FOREACH(expected, &intercept->expected, link)
		if (endpoints_equal(&expected->ends, &ends))
			break;
	return expected;
}

static void on_accepted(void *owner, int socket)
{
	struct intercept *intercept = owner;

	forget_stale(intercept);

	struct expected *expected = find(intercept, socket);
	auto_message struct message message = { .type = MSG_CONNECTION };

	connect_request_put(&message,
			    expected ? &expected->request : &(struct connect_request){ 0 });
	message_put_fd(&message, FD_CALLER, socket);
	if (expected || !intercept->net->keeper->brokers)
		egress_link_start_and_send(intercept->net, &message);
	if (expected)
		forget(intercept, expected);
}

int intercept_connect(struct net *net, int socket, struct connect_request *request)
{
	struct intercept *intercept = net->intercept;
	struct endpoints ends;
	int result = endpoints_connect(net->keeper, socket, request, INTERCEPT_PORT, &ends);

	if (result != 0 && result != EINPROGRESS && result != EINTR)
		return result;
	forget_stale(intercept);

	struct expected *expected = xcalloc(1, sizeof(*expected));
	*expected =
		(struct expected){ *request, ends, .deadline = clock_milliseconds() + EXPECTED_MS };
	request->to.programs = (struct strings){ 0 };
	TAILQ_INSERT_TAIL(&intercept->expected, expected, link);
	intercept->expected_count++;
	acceptor_accept(&intercept->acceptor);
	return result;
}

void intercept_open(struct net *net, int listener)
{
	struct intercept *intercept = net->intercept = xcalloc(1, sizeof(*intercept));

	*intercept = (struct intercept){ net, { listener, on_accepted, intercept } };
	TAILQ_INIT(&intercept->expected);
	acceptor_start(&intercept->acceptor, net->keeper->loop);
}

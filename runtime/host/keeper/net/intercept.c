#include "runtime/host/keeper/net/intercept.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/host/keeper/acceptor.h"
#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/wire/layout.h"
#include "runtime/lib/wire/protocol.h"

enum {
	EXPECTED_MAX = 4096, /* nearly always one: on loopback a handshake ends within connect() */
	EXPECTED_MS = 10 * 1000,
};

struct expected {
	struct knock knock;
	struct ends ends;
	uint64_t deadline;
	TAILQ_ENTRY(expected) link;
};

struct door {
	struct keeper *keeper;
	struct acceptor acceptor;
	TAILQ_HEAD(, expected) expected;
	size_t expected_count;
};

static void forget(struct door *door, struct expected *expected)
{
	TAILQ_REMOVE(&door->expected, expected, link);
	door->expected_count--;
	strings_free(&expected->knock.to.programs);
	free(expected);
}

static void forget_stale(struct door *door)
{
	uint64_t now = clock_milliseconds();

	for (struct expected *oldest = TAILQ_FIRST(&door->expected), *next; oldest; oldest = next) {
		if (oldest->deadline > now && door->expected_count < EXPECTED_MAX)
			break;
		next = TAILQ_NEXT(oldest, link);
		forget(door, oldest);
	}
}

static struct expected *find(const struct door *door, int accepted)
{
	struct expected *expected;
	struct ends ends;

	if (!ends_of_accepted(accepted, &ends))
		return NULL;
	TAILQ_FOREACH(expected, &door->expected, link)
		if (ends_equal(&expected->ends, &ends))
			break;
	return expected;
}

static void on_accepted(void *owner, int socket)
{
	struct door *door = owner;

	forget_stale(door);

	struct expected *expected = find(door, socket);
	auto_message struct message order = { .type = MSG_CONNECTION };

	knock_put(&order, expected ? &expected->knock : &(struct knock){ 0 });
	message_put_fd(&order, FD_CALLER, socket);
	if (expected || !door->keeper->brokers)
		egress_link_order(door->keeper, &order);
	if (expected)
		forget(door, expected);
}

int door_admit(struct keeper *keeper, int socket, struct knock *knock)
{
	struct door *door = keeper->door;
	struct ends ends;
	int result = ends_connect(keeper, socket, knock, DOOR_PORT, &ends);

	if (result != 0 && result != EINPROGRESS && result != EINTR)
		return result;
	forget_stale(door);

	struct expected *expected = xcalloc(1, sizeof(*expected));
	*expected =
		(struct expected){ *knock, ends, .deadline = clock_milliseconds() + EXPECTED_MS };
	knock->to.programs = (struct strings){ 0 };
	TAILQ_INSERT_TAIL(&door->expected, expected, link);
	door->expected_count++;
	acceptor_accept(&door->acceptor);
	return result;
}

void door_open(struct keeper *keeper, int listener)
{
	struct door *door = keeper->door = xcalloc(1, sizeof(*door));

	door->keeper = keeper;
	door->acceptor = (struct acceptor){ listener, on_accepted, .owner = door };
	TAILQ_INIT(&door->expected);
	acceptor_start(&door->acceptor, keeper->loop);
}

#include "runtime/keeper/door.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "runtime/isolate/layout.h"
#include "runtime/keeper/acceptor.h"
#include "runtime/keeper/egress_link.h"

enum {
	EXPECTED_MAX = 4096, /* nearly always one: on loopback a handshake ends within connect() */
	EXPECTED_MS = 10 * 1000,
};

/* Both ends of a connection, as the caller's socket sees them */
struct ends {
	struct address from, to;
	uint16_t from_port;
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

static bool end_of(int socket, bool peer, struct address *address, uint16_t *port)
{
	union socket_address name = { 0 };
	socklen_t length = sizeof(name);

	return (peer ? getpeername(socket, &name.any, &length) :
		       getsockname(socket, &name.any, &length)) == 0 &&
	       address_from_socket(&name, address, port);
}

static struct expected *find(const struct door *door, int accepted)
{
	struct expected *expected;
	struct ends ends;
	uint16_t port;

	if (!end_of(accepted, true, &ends.from, &ends.from_port) ||
	    !end_of(accepted, false, &ends.to, &port))
		return NULL;
	TAILQ_FOREACH(expected, &door->expected, link)
		if (expected->ends.from_port == ends.from_port &&
		    address_equal(expected->ends.from, ends.from) &&
		    address_equal(expected->ends.to, ends.to))
			break;
	return expected;
}

static void on_accepted(void *owner, int socket)
{
	struct door *door = owner;

	forget_stale(door);

	struct expected *expected = find(door, socket);
	if (!expected) {
		close(socket);
		return;
	}
	egress_link_hand_over(door->keeper, socket, &expected->knock.to, expected->knock.command);
	forget(door, expected);
}

int door_admit(struct keeper *keeper, int socket, struct knock *knock)
{
	static const struct address loopback6 = { { [15] = 1 } };
	struct door *door = keeper->door;
	/* Any IPv4 address is local here, so the caller's peer can keep the address it asked for.
	 */
	struct ends ends = { .to = address_is_v4(knock->address) ? knock->address : loopback6 };
	union socket_address target;
	socklen_t length = address_to_socket(ends.to, DOOR_PORT, knock->family, &target);
	int result = connect(socket, &target.any, length) == 0 ? 0 : errno;

	if ((result != 0 && result != EINPROGRESS && result != EINTR) ||
	    !end_of(socket, false, &ends.from, &ends.from_port))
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

#include "runtime/lib/base/acceptor.h"

#include <errno.h>
#include <sys/socket.h>

#include "runtime/lib/base/fd.h"

enum { REST_MS = 50 };

static void on_rested(int fd, short what, void *argument)
{
	struct acceptor *acceptor = argument;

	event_add(acceptor->readable, NULL);
}

void acceptor_accept(struct acceptor *acceptor)
{
	int socket = accept4(acceptor->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (socket >= 0) {
		acceptor->accepted(acceptor->owner, socket);
	} else if (errno != EAGAIN && errno != ECONNABORTED) {
		event_del(acceptor->readable);
		event_after(event_get_base(acceptor->readable), &acceptor->rest, REST_MS, on_rested,
			    acceptor);
	}
}

static void on_readable(int fd, short what, void *acceptor)
{
	acceptor_accept(acceptor);
}

void acceptor_start(struct acceptor *acceptor, struct event_base *loop)
{
	acceptor->readable = event_watch(loop, acceptor->listener, EV_READ, on_readable, acceptor);
}

void acceptor_close(struct acceptor *acceptor)
{
	event_drop(&acceptor->readable);
	event_drop(&acceptor->rest);
	close_fd(&acceptor->listener);
}

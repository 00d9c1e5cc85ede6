#include "runtime/host/keeper/exec/drain.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"

static void on_readable(int fd, short what, void *event)
{
	static char dropped[64 * 1024];
	ssize_t got = read(fd, dropped, sizeof(dropped));

	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
		event_free(event);
		close(fd);
	}
}

void drain_adopt(struct event_base *loop, int fd)
{
	fd_set_nonblocking(fd);
	event_watch(loop, fd, EV_READ, on_readable, event_self_cbarg());
}

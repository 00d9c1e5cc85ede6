#include "runtime/host/keeper/net/receiver.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"

struct receiver {
	int listener, pipe;
	receiver_filter *answer;
	void *context;
};

/* Receiving fails alike when a caller was interrupted and when no process is left. */
static bool has_hung_up(int listener)
{
	struct pollfd state = { .fd = listener };

	return poll(&state, 1, 0) > 0;
}

static void *receive(void *argument)
{
	auto_free struct receiver *receiver = argument;

	for (;;) {
		struct passed_call passed = { 0 };

		if (ioctl(receiver->listener, SECCOMP_IOCTL_NOTIF_RECV, &passed.call) < 0) {
			if (has_hung_up(receiver->listener))
				return NULL;
		} else if (!receiver->answer(receiver->context, &passed.call) &&
			   write(receiver->pipe, &passed, sizeof(passed)) < 0) {
			return NULL;
		}
	}
}

int receiver_start(int listener, receiver_filter *answer, void *context)
{
	struct receiver *receiver = xmalloc(sizeof(*receiver));
	sigset_t all, before;
	pthread_t thread;
	int ends[2] = { -1, -1 };

	/* The thread inherits the mask: every signal is for the event loop. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	bool has_pipe = pipe2(ends, O_CLOEXEC) == 0;
	*receiver = (struct receiver){ listener, ends[1], answer, context };
	if (has_pipe && pthread_create(&thread, NULL, receive, receiver) == 0) {
		pthread_detach(thread);
	} else {
		close_fd(&ends[0]);
		close_fd(&ends[1]);
		free(receiver);
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return ends[0];
}

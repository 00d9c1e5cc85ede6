#include "runtime/host/keeper/exec/job_output.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "runtime/host/keeper/exec/drain.h"
#include "runtime/lib/base/fd.h"

static ssize_t keep_piece(struct detached *job, int output)
{
	char piece[SPOOL_PIECE_MAX];
	ssize_t got = read(event_get_fd(job->outputs[output]), piece, sizeof(piece));

	if (got > 0)
		spool_add(&job->spool, output, (struct span){ piece, (size_t)got });
	return got;
}

static void on_readable(int fd, short what, void *argument)
{
	struct detached *job = argument;
	int output = job->outputs[0] && event_get_fd(job->outputs[0]) == fd ? 0 : 1;
	ssize_t got = keep_piece(job, output);

	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
		event_drop(&job->outputs[output]);
		close(fd);
	}
}

void detached_take_streams(struct detached *job, struct event_base *loop, struct message *started)
{
	auto_fd int input = message_take_fd(started, FD_STDIN);

	for (int i = 0; input >= 0 && i < SPOOL_OUTPUTS && !job->outputs[i]; i++) {
		auto_fd int output = message_take_fd(started, FD_STDOUT + i);

		if (fd_set_nonblocking(output) == 0)
			job->outputs[i] =
				event_watch(loop, take_fd(&output), EV_READ, on_readable, job);
	}
}

void detached_finish(struct detached *job, const json_t *outcome)
{
	for (int i = 0; i < SPOOL_OUTPUTS; i++) {
		if (!job->outputs[i])
			continue;

		int fd = event_get_fd(job->outputs[i]), waiting = 0;
		ioctl(fd, FIONREAD, &waiting);
		for (ssize_t got; waiting > 0 && (got = keep_piece(job, i)) > 0;)
			waiting -= (int)got;

		struct event_base *loop = event_get_base(job->outputs[i]);
		event_drop(&job->outputs[i]);
		drain_adopt(loop, fd);
	}
	spool_note(&job->spool, outcome);
	spool_close(&job->spool);
	free(job);
}

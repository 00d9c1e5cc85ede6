#include "runtime/host/keeper/exec/output.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"

static void drop(int fd, short what, void *event)
{
	static char dropped[64 * 1024];
	ssize_t got = read(fd, dropped, sizeof(dropped));

	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
		event_free(event);
		close(fd);
	}
}

void output_drain(struct event_base *loop, int fd)
{
	fd_set_nonblocking(fd);
	event_watch(loop, fd, EV_READ, drop, event_self_cbarg());
}

static ssize_t keep_piece(struct job_output *job, int output)
{
	char piece[SPOOL_PIECE_MAX];
	ssize_t got = read(event_get_fd(job->outputs[output]), piece, sizeof(piece));

	if (got > 0)
		spool_add(&job->spool, output, (struct span){ piece, (size_t)got });
	return got;
}

static void on_readable(int fd, short what, void *argument)
{
	struct job_output *job = argument;
	int output = job->outputs[0] && event_get_fd(job->outputs[0]) == fd ? 0 : 1;
	ssize_t got = keep_piece(job, output);

	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
		event_drop(&job->outputs[output]);
		close(fd);
	}
}

void job_output_take_streams(struct job_output *job, struct event_base *loop,
			     struct message *started)
{
	auto_fd int input = message_take_fd(started, FD_STDIN);

	for (int i = 0; input >= 0 && i < SPOOL_OUTPUTS && !job->outputs[i]; i++) {
		auto_fd int output = message_take_fd(started, FD_STDOUT + i);

		if (fd_set_nonblocking(output) == 0)
			job->outputs[i] =
				event_watch(loop, take_fd(&output), EV_READ, on_readable, job);
	}
}

void job_output_finish(struct job_output *job, const json_t *outcome)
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
		output_drain(loop, fd);
	}
	spool_note(&job->spool, outcome);
	spool_close(&job->spool);
	free(job);
}

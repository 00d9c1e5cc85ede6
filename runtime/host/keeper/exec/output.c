#include "runtime/host/keeper/exec/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/queue.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/terminal.h"
#include "runtime/lib/base/terminal_modes.h"

struct watcher {
	const struct channel *client;
	int news; /* a pipe: a byte says that there is more output, and its end that the job's has
		     come */
	bool is_attached;
	LIST_ENTRY(watcher) link;
};

struct job_output {
	struct spool spool;
	struct event *outputs[SPOOL_OUTPUTS];
	LIST_HEAD(, watcher) watchers;
	bool has_terminal;
	int terminal; /* its master, or -1 */
	struct terminal_modes modes;
};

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

int job_output_new(int sandbox_folder, const json_t *record, bool has_terminal,
		   struct job_output **ret_job, struct error *err)
{
	auto_spool struct spool spool = SPOOL_CLOSED;

	if (spool_create(sandbox_folder, &spool, err) < 0)
		return -1;
	spool_note(&spool, record);
	if (has_terminal)
		spool_reserve(&spool, true);
	*ret_job = xmalloc(sizeof(**ret_job));
	**ret_job = (struct job_output){ spool, .has_terminal = has_terminal, .terminal = -1 };
	spool = SPOOL_CLOSED;
	return 0;
}

uint32_t job_output_id(const struct job_output *job)
{
	return job->spool.id;
}

bool job_output_has_terminal(const struct job_output *job)
{
	return job->has_terminal;
}

/* What the descriptor has no room for is not worth waiting for. */
static void offer(int fd, struct span bytes)
{
	if (bytes.length > 0 && write(fd, bytes.data, bytes.length) < 0)
		errno = 0;
}

static ssize_t keep_piece(struct job_output *job, int output)
{
	static char bytes[SPOOL_PIECE_MAX];
	ssize_t got = read(event_get_fd(job->outputs[output]), bytes, sizeof(bytes));
	auto_buffer struct buffer answers = { 0 };
	const struct watcher *watcher;
	bool is_attended = false;

	if (got <= 0)
		return got;

	struct span piece = { bytes, (size_t)got };
	spool_add(&job->spool, output, piece);
	LIST_FOREACH(watcher, &job->watchers, link) {
		offer(watcher->news, span_of("."));
		is_attended |= watcher->is_attached;
	}
	if (job->has_terminal)
		terminal_modes_follow(&job->modes, piece, is_attended ? NULL : &answers);
	offer(job->terminal, buffer_span(&answers));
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
		auto_fd int output = message_take_fd(started, fd_name_after(FD_STDOUT, i));

		if (fd_set_nonblocking(output) == 0)
			job->outputs[i] =
				event_watch(loop, take_fd(&output), EV_READ, on_readable, job);
	}
	if (job->has_terminal && job->terminal < 0 && fd_set_nonblocking(input) == 0)
		job->terminal = take_fd(&input);
}

void job_output_add_watcher(struct job_output *job, struct channel *client, bool attaches)
{
	struct message reply = { .type = MSG_WATCHING, .id = job->spool.id };
	auto_buffer struct buffer modes = { 0 };
	struct error err;
	int news[2];

	job_output_drop_watcher(job, client);
	if (pipe2(news, O_NONBLOCK | O_CLOEXEC) < 0) {
		error_set(&err, errno, "the keeper cannot watch job %u", job->spool.id);
		reply.type = MSG_ERROR;
		message_put_error(&reply, &err);
		channel_send(client, &reply);
		return;
	}

	struct watcher *watcher = xmalloc(sizeof(*watcher));
	*watcher = (struct watcher){ client, news[1], attaches && job->terminal >= 0 };
	LIST_INSERT_HEAD(&job->watchers, watcher, link);
	terminal_modes_enter(&job->modes, &modes);
	message_put_number(&reply, job->spool.positions[0]);
	message_put_span(&reply, buffer_span(&modes));
	message_put_fd(&reply, FD_NEWS, news[0]);
	if (watcher->is_attached)
		message_copy_fd(&reply, FD_STDIN, job->terminal);
	channel_send(client, &reply);
}

static struct watcher *find_watcher(const struct job_output *job, const struct channel *client)
{
	struct watcher *watcher;

	LIST_FOREACH(watcher, &job->watchers, link)
		if (watcher->client == client)
			break;
	return watcher;
}

bool job_output_has_watcher(const struct job_output *job, const struct channel *client)
{
	return find_watcher(job, client);
}

void job_output_drop_watcher(struct job_output *job, const struct channel *client)
{
	auto_free struct watcher *watcher = find_watcher(job, client);

	if (watcher) {
		LIST_REMOVE(watcher, link);
		close(watcher->news);
	}
}

void job_output_finish(struct job_output *job, const json_t *outcome)
{
	for (int i = 0; i < SPOOL_OUTPUTS; i++) {
		if (!job->outputs[i])
			continue;

		int fd = event_get_fd(job->outputs[i]), waiting = TERMINAL_BYTES;
		if (!job->has_terminal)
			ioctl(fd, FIONREAD, &waiting);
		for (ssize_t got; waiting > 0 && (got = keep_piece(job, i)) > 0;)
			waiting -= (int)got;

		struct event_base *loop = event_get_base(job->outputs[i]);
		event_drop(&job->outputs[i]);
		output_drain(loop, fd);
	}
	if (job->has_terminal)
		spool_reserve(&job->spool, false);
	spool_note(&job->spool, outcome);
	spool_close(&job->spool);
	close_fd(&job->terminal);
	for (struct watcher *watcher = LIST_FIRST(&job->watchers), *next; watcher; watcher = next) {
		next = LIST_NEXT(watcher, link);
		close(watcher->news);
		free(watcher);
	}
	free(job);
}

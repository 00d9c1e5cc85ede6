#include "runtime/frontends/serve/workers.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <unistd.h>

#include "runtime/frontends/serve/tasks.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/channel.h"
#include "runtime/lib/wire/protocol.h"

enum { WORKERS_MAX = 64, WORKERS_FOR_A_KEY = 16, WORKERS_KEPT = 2, IDLE_MS = 5000, RETRY_MS = 100 };

struct order {
	char *key;
	json_t *object;
	const char *sandbox; /* whose turn it needs, or "" */
	order_done *done;
	void *context;
	TAILQ_ENTRY(order) link;
};

struct worker {
	struct workers *all;
	struct channel *channel; /* NULL if there is no such worker */
	struct order *order;
	struct event *idle;
};

struct workers {
	struct event_base *loop;
	const struct templates *templates;
	struct worker pool[WORKERS_MAX];
	TAILQ_HEAD(, order) waiting;
	struct event *retry;
};

static void dispatch(struct workers *workers);

static void retire(struct worker *worker)
{
	channel_free(take_pointer(&worker->channel));
	event_drop(&worker->idle);
}

static void on_idle(int fd, short what, void *worker)
{
	retire(worker);
}

static void finish(struct order *order, struct outcome outcome)
{
	outcome.order = order->object;
	order->done(order->context, &outcome);
	json_decref(order->object);
	free(order->key);
	free(order);
}

static void conclude(struct worker *worker, struct outcome outcome)
{
	struct order *order = take_pointer(&worker->order);

	if (worker->channel && worker - worker->all->pool >= WORKERS_KEPT)
		event_after(worker->all->loop, &worker->idle, IDLE_MS, on_idle, worker);
	if (order)
		finish(order, outcome);
	dispatch(worker->all);
}

static void on_reply(void *worker, struct message *reply)
{
	json_auto_t *result =
		reply->type == MSG_DONE ? json_loads(message_get_text(reply), 0, NULL) : NULL;
	struct error err;

	if (!result)
		message_get_error(reply, &err);
	if (reply->lost_fds)
		error_set(&err, ERR_LIMIT,
			  "the server is out of descriptors; try again, or have its 'ulimit -n' "
			  "raised");
	conclude(worker, (struct outcome){ result && !reply->lost_fds ? NULL : &err,
					   .result = result, reply });
}

static void on_worker_gone(void *worker, int cause, const struct message *last)
{
	struct error err;

	retire(worker);
	error_set(
		&err, ERR_UNAVAILABLE,
		"the sandbox did not answer in time, or the server's worker was killed; try again");
	conclude(worker, (struct outcome){ &err });
}

static bool start(struct workers *workers, struct worker *worker)
{
	static const struct channel_handlers handlers = { on_reply, on_worker_gone };
	auto_fd int ours = -1, theirs = -1;
	struct error ignored;
	pid_t pid = message_socket_pair(&ours, &theirs, &ignored) < 0 ? -1 : fork();

	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		signal(SIGCHLD, SIG_DFL);
		fd_close_others(&theirs, 1);
		tasks_serve(theirs, workers->templates);
	}
	if (pid > 0)
		*worker = (struct worker){ workers, channel_new(workers->loop, take_fd(&ours),
								&handlers, worker) };
	return pid > 0;
}

static bool may_begin(const struct workers *workers, const struct order *order)
{
	size_t of_key = 0;

	for (size_t i = 0; i < WORKERS_MAX; i++) {
		const struct order *other = workers->pool[i].order;

		if (other && *order->sandbox && strcmp(other->sandbox, order->sandbox) == 0)
			return false;
		of_key += other && strcmp(other->key, order->key) == 0;
	}
	return of_key < WORKERS_FOR_A_KEY;
}

static void on_retry(int fd, short what, void *workers)
{
	dispatch(workers);
}

static void dispatch(struct workers *workers)
{
	struct worker *worker = workers->pool;

	for (struct order *order = TAILQ_FIRST(&workers->waiting), *next; order; order = next) {
		next = TAILQ_NEXT(order, link);
		while (worker < workers->pool + WORKERS_MAX && worker->order)
			worker++;
		if (worker == workers->pool + WORKERS_MAX)
			return;
		if (!may_begin(workers, order))
			continue;
		if (!worker->channel && !start(workers, worker)) {
			event_after(workers->loop, &workers->retry, RETRY_MS, on_retry, workers);
			return;
		}

		auto_free char *text = must(json_dumps(order->object, JSON_COMPACT));
		struct message message = { .type = MSG_TASK };
		TAILQ_REMOVE(&workers->waiting, order, link);
		worker->order = order;
		event_drop(&worker->idle);
		message_put_text(&message, text);
		channel_send(worker->channel, &message);
	}
}

struct workers *workers_new(struct event_base *loop, const struct templates *templates)
{
	struct workers *workers = xcalloc(1, sizeof(*workers));

	workers->loop = loop;
	workers->templates = templates;
	TAILQ_INIT(&workers->waiting);
	return workers;
}

void workers_submit(struct workers *workers, const char *key, json_t *object, order_done *done,
		    void *context)
{
	const char *original = json_text(object, "from");
	struct order *order = xmalloc(sizeof(*order));

	*order = (struct order){ xstrdup(key), object,
				 strcmp(json_text(object, "do"), "delete") == 0 ? "" :
				 *original                                      ? original :
					     json_text(object, "id"),
				 done, context };
	TAILQ_INSERT_TAIL(&workers->waiting, order, link);
	dispatch(workers);
}

void workers_withdraw(struct workers *workers, const void *context)
{
	struct order *order;
	struct error err;

	TAILQ_FOREACH(order, &workers->waiting, link)
		if (order->context == context)
			break;
	if (!order)
		return;
	TAILQ_REMOVE(&workers->waiting, order, link);
	error_set(&err, ERR_UNAVAILABLE, "the client left before its turn; send the request again");
	finish(order, (struct outcome){ &err });
}

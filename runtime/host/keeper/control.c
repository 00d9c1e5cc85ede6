#include "runtime/host/keeper/control.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/host/keeper/exec/output.h"
#include "runtime/host/keeper/limits/pause.h"
#include "runtime/host/keeper/net/approvals.h"
#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/host/keeper/net/forward.h"
#include "runtime/host/keeper/net/recorder.h"
#include "runtime/lib/base/acceptor.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/isolate/landlock.h"

/* What a handler returns, beside -1: the request gets MSG_DONE now, or the handler sees to it. */
enum { SEND_DONE, SEND_NOTHING };

struct control {
	struct keeper *keeper;
	struct limiter *limiter;
	struct net *net;
	struct commands *commands;
	struct short_text started;
	struct acceptor acceptor;
	LIST_HEAD(, client) clients;
	bool is_open;
	unsigned holds;
	struct event *trim;
};

struct client {
	struct control *control;
	struct channel *channel;
	bool is_owner;
	bool awaits_stillness, awaits_evidence;
	unsigned awaited_policy; /* it is answered once egress has this many policies */
	bool holds;              /* the sandbox stands still until it goes */
	bool reviews;            /* it works on the sandbox's files, and so renews its lifetime */
	bool changes_policy;     /* it has announced a change that is not taken up yet */
	struct message deferred; /* a request that waits for a hold to end, or for the start */
	LIST_ENTRY(client) link;
};

static void send_done(struct client *client)
{
	channel_send(client->channel, &(struct message){ .type = MSG_DONE });
}

static void send_error(struct client *client, const struct error *err)
{
	struct message reply = { .type = MSG_ERROR };

	message_put_error(&reply, err);
	channel_send(client->channel, &reply);
}

static int handle_status(struct client *client, struct error *err)
{
	const struct control *control = client->control;
	struct message reply = { .type = MSG_STATE };
	auto_buffer struct buffer text = { 0 };
	int proc = fcntl(control->keeper->proc, F_DUPFD_CLOEXEC, 0);

	if (proc < 0)
		return fail(err, errno, "the keeper cannot share the sandbox's /proc");

	json_auto_t *state = must(json_pack(
		"{s:i, s:i, s:s, s:i, s:O, s:o, s:o, s:i, s:b, s:o}", "keeper_pid", getpid(),
		"landlock_abi", landlock_abi(), "started", control->started.text, "commands",
		(int)commands_count(control->commands), "policy", control->keeper->policy->document,
		"approvals", approvals_describe(control->net), "forwards",
		forward_describe(control->net), "cgroup", (int)control->keeper->cgroup.controllers,
		"held", control->holds > 0, "secrets",
		json_from_strings(&control->keeper->secrets)));
	limits_refresh_usage(control->limiter); /* the client reads the meter */
	json_write(&text, state, JSON_COMPACT);
	message_put_span(&reply, buffer_span(&text));
	message_put_fd(&reply, FD_PROC, proc);
	channel_send(client->channel, &reply);
	return SEND_NOTHING;
}

static int handle_reload(struct client *client, struct message *request, struct error *err)
{
	struct control *control = client->control;
	struct keeper *keeper = control->keeper;
	const char *change = message_get_text(request);
	uint64_t vaults = message_get_number(request, (1 << VAULTS) - 1);
	struct policy *rules;

	if (!*change && vaults == 0) {
		client->changes_policy = true;
		return SEND_DONE;
	}
	if (sandbox_read_policy(&keeper->sandbox, &rules, err) < 0)
		return -1;
	client->changes_policy = false;
	if (*change)
		journal_append(&keeper->journal, JOURNAL_ACTIONS, journal_policy_change(change));
	net_take_vaults(control->net, request, vaults);

	bool renews = rules->limits.lifetime_ms != keeper->rules->limits.lifetime_ms ||
		      rules->limits.on_timeout.value != keeper->rules->limits.on_timeout.value;
	if (keeper->rules != keeper->policy)
		policy_free(&keeper->rules);
	keeper->rules = rules;
	if (renews)
		pause_renew_lifetime(control->limiter);
	client->awaited_policy = egress_link_send_policy(control->net);
	return client->awaited_policy == 0 ? SEND_DONE : SEND_NOTHING;
}

static int handle_pause(struct client *client, struct error *err)
{
	struct control *control = client->control;
	const struct client *other;

	LIST_FOREACH(other, &control->clients, link)
		if (commands_have_caller(control->commands, other->channel))
			return fail(
				err, ERR_EXISTS,
				"someone is waiting for a command in '%s', so it is not "
				"paused; let that end, detach from it, or start it with --detach",
				control->keeper->sandbox.name);
	client->awaits_stillness = true;
	pause_set(control->limiter, true, "by request");
	return SEND_NOTHING;
}

static int handle(struct client *client, struct message *request, struct error *err)
{
	struct control *control = client->control;
	const char *event;

	switch (request->type) {
	case MSG_STOP:
		keeper_stop(control->keeper, "by request");
		return SEND_NOTHING;
	case MSG_STATUS:
		return handle_status(client, err);
	case MSG_RELOAD:
		return handle_reload(client, request, err);
	case MSG_EXEC:
		return commands_start(control->commands, client->channel, request, err) < 0 ?
			       -1 :
			       SEND_NOTHING;
	case MSG_SIGNAL:
		commands_signal(control->commands, client->channel, request);
		return SEND_NOTHING;
	case MSG_SIGNAL_JOB:
		return commands_signal_job(control->commands, request, err);
	case MSG_WATCH:
		return commands_watch_job(control->commands, client->channel, request) ?
			       SEND_NOTHING :
			       SEND_DONE;
	case MSG_ADOPT:
		for (size_t i = 0; i < request->fd_count; i++)
			output_drain(control->keeper->loop,
				     message_take_fd(request, request->fd_names[i]));
		return SEND_NOTHING;
	case MSG_REVIEW:
		client->reviews = true;
		return SEND_NOTHING;
	case MSG_DECIDE:
		return approvals_decide(control->net, request, err);
	case MSG_FORWARD:
		return forward_start(control->net, client->channel, request, err);
	case MSG_VISIT:
		return forward_visit(control->net, client->channel, request, err) < 0 ?
			       -1 :
			       SEND_NOTHING;
	case MSG_UNFORWARD:
		return forward_stop(control->net, request, err);
	case MSG_PAUSE:
		return handle_pause(client, err);
	case MSG_RESUME:
		pause_end(control->limiter);
		return SEND_DONE;
	case MSG_HOLD:
		control->holds += !client->holds;
		client->holds = client->awaits_stillness = true;
		pause_hold(control->limiter, true);
		return SEND_NOTHING;
	case MSG_LOG:
		event = message_get_text(request);
		keeper_log(control->keeper, event, message_get_text(request));
		return SEND_DONE;
	case MSG_EVIDENCE:
		client->awaits_evidence = control->keeper->inspection;
		return net_gather_evidence(control->net, err) < 0 ? -1 : SEND_NOTHING;
	default:
		return fail(err, ERR_INVALID, "the keeper does not know request %u", request->type);
	}
}

static bool must_wait(const struct control *control, unsigned type)
{
	return type == MSG_EVIDENCE ?
		       !control->is_open :
		       control->holds > 0 &&
			       (type == MSG_EXEC || type == MSG_SIGNAL_JOB || type == MSG_VISIT);
}

static void on_request(void *owner, struct message *request)
{
	struct client *client = owner;
	struct error err;

	if (client->deferred.type == 0 && must_wait(client->control, request->type)) {
		client->deferred = *request;
		*request = (struct message){ 0 };
		return;
	}

	int result = handle(client, request, &err);
	if (result == SEND_DONE)
		send_done(client);
	else if (result < 0)
		send_error(client, &err);
}

static void serve_deferred(struct control *control)
{
	struct client *client;

	LIST_FOREACH(client, &control->clients, link) {
		auto_message struct message request = client->deferred;

		client->deferred = (struct message){ 0 };
		if (request.type != 0)
			on_request(client, &request);
	}
}

static void trim(int fd, short what, void *unused)
{
	malloc_trim(0);
}

/* Gives memory back, unless there is more to do soon. */
static void on_idle(void *owner)
{
	struct control *control = owner;

	if (LIST_EMPTY(&control->clients))
		event_after(control->keeper->loop, &control->trim, IDLE_BEFORE_TRIM_MS, trim, NULL);
}

static bool has_stored_policy(const struct keeper *keeper)
{
	auto_policy struct policy *stored = NULL;
	struct error ignored;

	return sandbox_read_policy(&keeper->sandbox, &stored, &ignored) == 0 &&
	       json_equal(stored->document, keeper->rules->document);
}

static void on_client_gone(void *owner, int cause, const struct message *last)
{
	auto_free struct client *client = owner;
	struct control *control = client->control;
	struct keeper *keeper = control->keeper;
	struct error err;

	if (cause == EPROTONOSUPPORT && last->type == MSG_STOP) {
		keeper_stop(keeper, "by request");
	} else if (cause == EPROTONOSUPPORT) {
		error_set(&err, ERR_UNAVAILABLE,
			  "another version of Cordon started '%s'; run 'cordon stop %s'",
			  keeper->sandbox.name, keeper->sandbox.name);
		send_error(client, &err);
	}
	if (client->is_owner &&
	    (keeper->sandbox.throwaway || sandbox_is_unfinished(&keeper->sandbox))) {
		keeper->fate = FATE_ABANDONED;
		keeper_stop(keeper, "its owner has gone");
	}
	if (keeper->is_salvage && !LIST_NEXT(LIST_FIRST(&control->clients), link))
		keeper_stop(keeper, "it was started only to copy files out");
	/* The change cannot be taken up now: its secrets have gone with the client. */
	if (client->changes_policy && !has_stored_policy(keeper))
		keeper_stop(keeper, "a change of its policy was cut short");
	commands_abandon(control->commands, client->channel);
	forward_abandon(control->net, client->channel);
	channel_free(client->channel);
	message_free(&client->deferred);
	LIST_REMOVE(client, link);
	if (client->holds && --control->holds == 0) {
		pause_hold(control->limiter, false);
		serve_deferred(control);
	}
	if (client->reviews)
		pause_renew_lifetime(control->limiter);
	else
		pause_review_lifetime(control->limiter);
	on_idle(control);
}

static struct client *add_client(struct control *control, int socket)
{
	static const struct channel_handlers handlers = { on_request, on_client_gone };
	struct client *client = xcalloc(1, sizeof(*client));

	client->control = control;
	client->channel = channel_new(control->keeper->loop, socket, &handlers, client);
	LIST_INSERT_HEAD(&control->clients, client, link);
	return client;
}

static void on_accepted(void *control, int socket)
{
	struct ucred peer;
	socklen_t length = sizeof(peer);

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
	    peer.uid == geteuid())
		add_client(control, socket);
	else
		close(socket);
}

int control_listen(struct control *control, int starter, bool is_owner, struct error *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX, .sun_path = "control" };

	if (starter < 0)
		return fail(err, errno, "cannot serve the command that started the keeper");
	unlink(address.sun_path); /* a killed keeper's */

	int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	control->acceptor = (struct acceptor){ listener, on_accepted, control };
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, SOMAXCONN) < 0)
		return fail(err, errno, "cannot make the control socket");
	add_client(control, starter)->is_owner = is_owner;
	return 0;
}

void control_open(struct control *control)
{
	struct client *starter = LIST_FIRST(&control->clients);

	control->is_open = true;
	if (starter && !control->keeper->sandbox.throwaway) /* whose starter does not wait */
		send_done(starter);
	acceptor_start(&control->acceptor, control->keeper->loop);
	serve_deferred(control);
}

static unsigned activity(void *owner)
{
	const struct control *control = owner;

	return (LIST_EMPTY(&control->clients) ? 0 : ACTIVITY_CLIENTS) |
	       (commands_have_terminal(control->commands) ? ACTIVITY_TERMINALS : 0) |
	       (commands_count(control->commands) == 0 ? 0 : ACTIVITY_COMMANDS);
}

static void on_disk_measured(void *control)
{
	commands_finish_ended(((struct control *)control)->commands);
}

static void on_paused(void *control)
{
	net_follow_pause(((struct control *)control)->net);
}

static void on_frozen(void *control, bool frozen)
{
	commands_stop_clocks(((struct control *)control)->commands, frozen);
}

static void on_settled(void *control)
{
	struct client *client;

	LIST_FOREACH(client, &((struct control *)control)->clients, link) {
		if (client->awaits_stillness)
			send_done(client);
		client->awaits_stillness = false;
	}
}

static void on_denied(void *control, const struct note *note)
{
	commands_add_denial(((struct control *)control)->commands, note);
}

static void on_refused(void *control, uint32_t command, int call)
{
	commands_add_refusal(((struct control *)control)->commands, command, call);
}

static void on_policy_in_force(void *control, unsigned policy)
{
	struct client *client;

	LIST_FOREACH(client, &((struct control *)control)->clients, link) {
		if (client->awaited_policy != 0 && client->awaited_policy <= policy) {
			client->awaited_policy = 0;
			send_done(client);
		}
	}
}

static void on_evidence_ready(void *control)
{
	struct client *client;

	LIST_FOREACH(client, &((struct control *)control)->clients, link) {
		struct message reply = { .type = MSG_EVIDENCE };

		if (!client->awaits_evidence)
			continue;
		client->awaits_evidence = false;
		recorder_put_logs(client->control->net, &reply);
		channel_send(client->channel, &reply);
	}
}

struct control *control_new(struct keeper *keeper, int alive, struct parts *ret_parts)
{
	static const struct limiter_callbacks of_limiter = { activity,  on_idle,   on_disk_measured,
							     on_paused, on_frozen, on_settled };
	static const struct net_callbacks of_net = { on_denied, on_refused, on_policy_in_force,
						     on_evidence_ready };
	struct control *control = xcalloc(1, sizeof(*control));

	*control = (struct control){ keeper, .started = clock_stamp(0) };
	control->limiter = limiter_new(keeper, alive, &of_limiter, control);
	control->net = net_new(keeper, control->limiter, &of_net, control);
	control->commands = commands_new(keeper, control->limiter, control->net);
	*ret_parts = (struct parts){ control->limiter, control->net, control->commands };
	return control;
}

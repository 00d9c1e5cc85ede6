#include "runtime/host/keeper/control.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/host/keeper/acceptor.h"
#include "runtime/host/keeper/net/approvals.h"
#include "runtime/host/keeper/exec/command.h"
#include "runtime/host/keeper/exec/drain.h"
#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/host/keeper/net/forward.h"
#include "runtime/host/keeper/net/recorder.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/wire/protocol.h"

static void client_send_error(struct client *client, const struct error *err)
{
	struct message reply = { .type = MSG_ERROR };

	message_put_error(&reply, err);
	channel_send(client->channel, &reply);
}

void client_send_done(struct client *client)
{
	channel_send(client->channel, &(struct message){ .type = MSG_DONE });
}

static int handle_stop(struct client *client, struct message *request, struct error *err)
{
	keeper_stop(client->keeper, "by request");
	return 0;
}

static int handle_status(struct client *client, struct message *request, struct error *err)
{
	struct keeper *keeper = client->keeper;
	struct message reply = { .type = MSG_STATE };
	auto_buffer struct buffer text = { 0 };
	int proc = fcntl(keeper->proc, F_DUPFD_CLOEXEC, 0);

	if (proc < 0)
		return fail(err, errno, "the keeper cannot share the sandbox's /proc");

	json_auto_t *state = must(json_pack(
		"{s:i, s:i, s:s, s:i, s:O, s:o, s:o}", "keeper_pid", getpid(), "landlock_abi",
		keeper->landlock_abi, "started", keeper->started.text, "commands",
		(int)command_count(keeper), "policy", keeper->policy->document, "approvals",
		approvals_describe(keeper), "forwards", forward_describe(keeper)));
	json_put_number(state, "cgroup", keeper->cgroup.controllers);
	json_object_set_new(state, "held", json_boolean(keeper->pause.holds));
	tally_refresh(keeper); /* the client reads the meter */
	json_write(&text, state, JSON_COMPACT);
	message_put_span(&reply, buffer_span(&text));
	message_put_fd(&reply, FD_PROC, proc);
	channel_send(client->channel, &reply);
	return 0;
}

static int handle_reload(struct client *client, struct message *request, struct error *err)
{
	struct keeper *keeper = client->keeper;
	const char *change = message_get_text(request);
	uint64_t vaults = message_get_number(request, (1 << VAULTS) - 1);
	struct policy *rules;

	if (!*change && vaults == 0) {
		client->amends = true;
		client_send_done(client);
		return 0;
	}
	if (sandbox_read_policy(&keeper->sandbox, &rules, err) < 0)
		return -1;
	client->amends = false;
	if (*change)
		journal_append(&keeper->journals[JOURNAL_ACTIONS], journal_policy_change(change));
	for (int i = 0; i < VAULTS; i++) {
		if (vaults & 1U << i) {
			close_fd(&keeper->vaults[i]);
			keeper->vaults[i] = message_take_optional_fd(request, FD_SECRETS + i);
		}
	}

	bool renews = rules->limits.lifetime_ms != keeper->rules->limits.lifetime_ms ||
		      rules->limits.on_timeout.value != keeper->rules->limits.on_timeout.value;
	if (keeper->rules != keeper->policy)
		policy_free(&keeper->rules);
	keeper->rules = rules;
	if (renews)
		pause_renew_lifetime(keeper);
	client->awaited_policy = egress_link_send_policy(keeper);
	if (client->awaited_policy == 0)
		client_send_done(client);
	return 0;
}

void control_policy_in_force(struct keeper *keeper, unsigned policy)
{
	struct client *client;

	LIST_FOREACH(client, &keeper->clients, link) {
		if (client->awaited_policy != 0 && client->awaited_policy <= policy) {
			client->awaited_policy = 0;
			client_send_done(client);
		}
	}
}

static int handle_adopt(struct client *client, struct message *request, struct error *err)
{
	for (size_t i = 0; i < request->fd_count; i++)
		drain_adopt(client->keeper->loop, message_take_fd(request, request->fd_names[i]));
	return 0;
}

static int handle_log(struct client *client, struct message *request, struct error *err)
{
	const char *event = message_get_text(request);

	keeper_log(client->keeper, event, message_get_text(request));
	client_send_done(client);
	return 0;
}

static int (*const handlers[])(struct client *, struct message *, struct error *) = {
	[MSG_STOP] = handle_stop,
	[MSG_STATUS] = handle_status,
	[MSG_RELOAD] = handle_reload,
	[MSG_EXEC] = command_start,
	[MSG_SIGNAL] = command_signal,
	[MSG_ADOPT] = handle_adopt,
	[MSG_REVIEW] = pause_handle_review,
	[MSG_DECIDE] = approvals_decide,
	[MSG_FORWARD] = forward_start,
	[MSG_UNFORWARD] = forward_stop,
	[MSG_PAUSE] = pause_handle_pause,
	[MSG_RESUME] = pause_handle_resume,
	[MSG_HOLD] = pause_handle_hold,
	[MSG_SIGNAL_JOB] = command_signal_job,
	[MSG_LOG] = handle_log,
	[MSG_EVIDENCE] = observer_handle_evidence,
};

static bool must_wait(const struct keeper *keeper, unsigned type)
{
	return type == MSG_EVIDENCE ?
		       !keeper->ready :
		       keeper->pause.holds > 0 && (type == MSG_EXEC || type == MSG_SIGNAL_JOB);
}

static void on_request(void *owner, struct message *request)
{
	struct client *client = owner;
	struct error err;

	if (client->deferred.type == 0 && must_wait(client->keeper, request->type)) {
		client->deferred = *request;
		*request = (struct message){ 0 };
		return;
	}

	if (request->type >= COUNT(handlers) || !handlers[request->type])
		error_set(&err, 0, "the keeper does not know request %u", request->type);
	else if (handlers[request->type](owner, request, &err) == 0)
		return;
	client_send_error(owner, &err);
}

void control_serve_deferred(struct keeper *keeper)
{
	struct client *client;

	LIST_FOREACH(client, &keeper->clients, link) {
		auto_message struct message request = client->deferred;

		client->deferred = (struct message){ 0 };
		if (request.type != 0)
			on_request(client, &request);
	}
}

void control_stands_still(struct keeper *keeper)
{
	struct client *client;

	LIST_FOREACH(client, &keeper->clients, link) {
		if (client->awaits_stillness)
			client_send_done(client);
		client->awaits_stillness = false;
	}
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
	struct client *client = owner;
	struct keeper *keeper = client->keeper;
	struct error err;

	if (cause == EPROTONOSUPPORT && last->type == MSG_STOP) {
		keeper_stop(keeper, "by request");
	} else if (cause == EPROTONOSUPPORT) {
		error_set(&err, 0, "another version of Cordon started '%s'; run 'cordon stop %s'",
			  keeper->sandbox.name, keeper->sandbox.name);
		client_send_error(client, &err);
	}
	if (client->is_owner &&
	    (keeper->sandbox.throwaway || sandbox_is_unfinished(&keeper->sandbox))) {
		keeper->abandoned = true;
		keeper_stop(keeper, "its owner has gone");
	}
	if (keeper->mode.is_salvage && !LIST_NEXT(LIST_FIRST(&keeper->clients), link))
		keeper_stop(keeper, "it was started only to copy files out");
	/* It cannot be taken up now: its secrets have gone with the client. */
	if (client->amends && !has_stored_policy(keeper))
		keeper_stop(keeper, "a change of its policy was cut short");
	command_abandon(client);
	forward_abandon(client);
	channel_free(client->channel);
	message_free(&client->deferred);
	LIST_REMOVE(client, link);
	pause_forget_client(client);
	free(client);
	keeper_trim_soon(keeper);
}

static struct client *add_client(struct keeper *keeper, int socket)
{
	static const struct channel_handlers client_handlers = { on_request, on_client_gone };
	struct client *client = xcalloc(1, sizeof(*client));

	client->keeper = keeper;
	client->channel = channel_new(keeper->loop, socket, &client_handlers, client);
	LIST_INSERT_HEAD(&keeper->clients, client, link);
	return client;
}

static void on_accepted(void *keeper, int socket)
{
	struct ucred peer;
	socklen_t length = sizeof(peer);

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
	    peer.uid == geteuid())
		add_client(keeper, socket);
	else
		close(socket);
}

int control_listen(struct keeper *keeper, int starter, struct error *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX, .sun_path = "control" };

	if (starter < 0)
		return fail(err, errno, "cannot serve the command that started the keeper");
	unlink(address.sun_path); /* a killed keeper's */

	int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	keeper->control = (struct acceptor){ listener, on_accepted, keeper };
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, SOMAXCONN) < 0)
		return fail(err, errno, "cannot make the control socket");
	add_client(keeper, starter)->is_owner = keeper->mode.is_owned;
	return 0;
}

void control_open(struct keeper *keeper)
{
	struct client *starter = LIST_FIRST(&keeper->clients);

	if (starter && !keeper->sandbox.throwaway) /* whose starter does not wait to be told */
		client_send_done(starter);
	acceptor_start(&keeper->control, keeper->loop);
	control_serve_deferred(keeper);
}

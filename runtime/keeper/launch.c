#include "runtime/keeper/launch.h"

#include <errno.h>
#include <sys/socket.h>

#include "runtime/base/fd.h"
#include "runtime/base/protocol.h"
#include "runtime/init/init.h"
#include "runtime/isolate/caller.h"
#include "runtime/isolate/layout.h"
#include "runtime/isolate/seccomp.h"
#include "runtime/keeper/broker.h"
#include "runtime/keeper/command.h"
#include "runtime/keeper/control.h"
#include "runtime/keeper/door.h"
#include "runtime/keeper/egress_link.h"
#include "runtime/keeper/forward.h"
#include "runtime/keeper/lobby.h"
#include "runtime/keeper/stand_in.h"

static void become_ready(struct keeper *keeper, struct message *report)
{
	keeper->ready = true;
	keeper->stand_ins = stand_ins_new(&keeper->policy->stand_ins);
	door_open(keeper, message_take_fd(report));

	int lobby = message_take_fd(report);
	lobby_open(keeper, lobby, message_take_fd(report));
	egress_link_open(keeper, message_take_fd(report));
	keeper->proc = message_take_fd(report);
	if (keeper->brokers)
		broker_open(keeper, message_take_fd(report));
	keeper_log(keeper, "started", NULL);
	control_open(keeper);
}

static void on_init_message(void *owner, struct message *message)
{
	struct keeper *keeper = owner;

	if (keeper->ready && message->type == MSG_SOCKETS) {
		forward_hear_init(keeper, message);
	} else if (keeper->ready) {
		command_hear_init(keeper, message);
	} else if (message->type == MSG_READY && message->fd_count == 5U + keeper->brokers) {
		become_ready(keeper, message);
	} else {
		if (message->type == MSG_ERROR)
			message_get_error(message, &keeper->failure);
		keeper_stop(keeper, "init could not set it up");
	}
}

static void on_init_gone(void *owner, int cause, const struct message *last)
{
	struct keeper *keeper = owner;

	/* A reset is reported ahead of what init said before it went. */
	if (cause == ECONNRESET)
		channel_receive(keeper->init);
	keeper_stop(keeper, "its init has died");
}

int launch_fork(struct keeper *keeper, char **argv, struct error *err)
{
	static const struct channel_handlers handlers = { on_init_message, on_init_gone };
	auto_fd int ours = -1, theirs = -1;

	keeper->identity = identity_choose();
	if (message_socket_pair(&ours, &theirs, err) < 0)
		return -1;
	keeper->init_pid =
		namespaces_fork(NAMESPACES_ALL & ~CLONE_NEWNET, &keeper->init_pidfd, err);
	if (keeper->init_pid == 0)
		init_main(theirs, keeper->identity, argv);
	if (keeper->init_pid < 0)
		return -1;

	if (namespaces_map(keeper->init_pid, SANDBOX_ID, SANDBOX_ID, keeper->identity, err) < 0)
		return -1;
	caller_probe(keeper->init_pid, keeper->init_pidfd, theirs, &keeper->broker_trouble);
	keeper->loop = loop_new();
	keeper->init = channel_new(keeper->loop, take_fd(&ours), &handlers, keeper);
	return 0;
}

int launch_plan(struct keeper *keeper, const struct host_folders *host, struct error *err)
{
	cleanup_with(grants_free) struct grants grants = { 0 };
	auto_free char *folder = sandbox_path(&keeper->sandbox, host->state);
	const struct policy *policy = keeper->policy;
	struct message order = { 0 };

	keeper->landlock_abi = landlock_abi();
	if (keeper->landlock_abi == 0 && !(policy->waivers.value & WAIVE_LANDLOCK))
		return landlock_explain_absence(err);
	keeper->brokers = !(policy->waivers.value & WAIVE_BROKER);
	if (keeper->brokers && *keeper->broker_trouble.text)
		return fail(err, 0, "%s", keeper->broker_trouble.text);
	if (grants_plan(&grants, policy, host, keeper->identity, err) < 0)
		return -1;
	for (size_t i = 0; i < grants.count; i++) {
		order.type = MSG_GRANT;
		grant_put(&order, &grants.items[i]);
		channel_send(keeper->init, &order);
	}
	order.type = MSG_PLAN;
	message_put_text(&order, keeper->sandbox.name);
	message_put_text(&order, folder);
	message_put_text(&order, keeper->authority);
	message_put_number(&order, address_to_v4(policy->stand_ins.first));
	message_put_number(&order, (policy->ptrace.value ? FILTER_TRACING : 0) |
					   (keeper->brokers ? 0 : FILTER_UNBROKERED));
	message_put_number(&order, keeper->landlock_abi > 0);
	channel_send(keeper->init, &order);
	return 0;
}

#include "runtime/keeper/launch.h"

#include <errno.h>
#include <sys/socket.h>

#include "runtime/base/fd.h"
#include "runtime/base/protocol.h"
#include "runtime/init/init.h"
#include "runtime/isolate/caller.h"
#include "runtime/isolate/layout.h"
#include "runtime/keeper/broker.h"
#include "runtime/keeper/command.h"
#include "runtime/keeper/control.h"
#include "runtime/keeper/door.h"
#include "runtime/keeper/egress_link.h"
#include "runtime/keeper/stand_in.h"

static int fork_init(struct keeper *keeper, struct init_plan *plan, int *ret_socket,
		     struct error *err)
{
	auto_fd int theirs = -1;

	if (message_socket_pair(ret_socket, &theirs, err) < 0)
		return -1;
	plan->keeper = theirs;
	keeper->init_pid =
		namespaces_fork(NAMESPACES_ALL & ~CLONE_NEWNET, &keeper->init_pidfd, err);
	if (keeper->init_pid == 0)
		init_main(plan);
	if (keeper->init_pid < 0)
		return -1;

	/* An init that has failed already can be neither mapped nor probed, and says why itself. */
	if (namespaces_map(keeper->init_pid, SANDBOX_ID, SANDBOX_ID, keeper->identity, err) < 0 ||
	    caller_probe(keeper->init_pid, keeper->init_pidfd, theirs, err) < 0)
		return recv(*ret_socket, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) > 0 ? 0 : -1;
	send(*ret_socket, "", 1, MSG_NOSIGNAL);
	return 0;
}

int launch_begin(struct keeper *keeper, const struct host_folders *host, char **argv,
		 int *ret_socket, struct error *err)
{
	keeper->identity = identity_choose();
	keeper->landlock_abi = landlock_abi();
	if (keeper->landlock_abi == 0 && !(keeper->policy->waivers.value & WAIVE_LANDLOCK))
		return landlock_explain_absence(err);

	struct init_plan plan = {
		.policy = keeper->policy,
		.identity = keeper->identity,
		.rootfs = { .hostname = keeper->sandbox.name, .authority = keeper->authority },
		.landlock = keeper->landlock_abi > 0,
		.argv = argv,
	};
	int result = grants_plan(&plan.rootfs.grants, keeper->policy, host, keeper->identity, err);
	if (result == 0)
		result = fork_init(keeper, &plan, ret_socket, err);
	grants_free(&plan.rootfs.grants);
	return result;
}

static void become_ready(struct keeper *keeper, struct message *report)
{
	keeper->ready = true;
	keeper->stand_ins = stand_ins_new(&keeper->policy->stand_ins);
	broker_open(keeper, message_take_fd(report));
	door_open(keeper, message_take_fd(report));
	egress_link_open(keeper, message_take_fd(report));
	keeper->proc = message_take_fd(report);
	keeper_log(keeper, "started", NULL);
	control_open(keeper);
}

static void on_init_message(void *owner, struct message *message)
{
	struct keeper *keeper = owner;

	if (keeper->ready) {
		command_hear_init(keeper, message);
	} else if (message->type == MSG_READY && message->fd_count == 4) {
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

void launch_watch(struct keeper *keeper, int socket)
{
	static const struct channel_handlers handlers = { on_init_message, on_init_gone };

	keeper->init = channel_new(keeper->loop, socket, &handlers, keeper);
}

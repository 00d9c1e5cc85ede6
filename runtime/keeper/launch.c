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
#include "runtime/keeper/door.h"
#include "runtime/keeper/egress_link.h"
#include "runtime/keeper/stand_in.h"

static int fork_init(struct keeper *keeper, struct init_plan *plan, int *ret_socket,
		     struct error *err)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return fail(err, errno, "cannot make a socket for init");

	auto_fd int theirs = pair[1];
	*ret_socket = pair[0];
	plan->keeper = theirs;
	keeper->init_pid = namespaces_fork(0, &keeper->init_pidfd, err);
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

static void on_init_message(void *keeper, struct message *message)
{
	command_hear_init(keeper, message);
}

static void on_init_gone(void *keeper, int cause, const struct message *last)
{
	keeper_stop(keeper, "its init was killed");
}

int launch_finish(struct keeper *keeper, int socket, struct error *err)
{
	static const struct channel_handlers handlers = { on_init_message, on_init_gone };
	auto_message struct message report = { 0 };
	auto_fd int init = socket;

	/* A reset comes first if init died with the keeper's byte unread. */
	if (message_receive(init, &report) < 0)
		message_receive(init, &report);
	if (report.type == MSG_ERROR) {
		message_get_error(&report, err);
		return -1;
	}
	if (report.type != MSG_READY || report.fd_count != 4)
		return fail(err, 0, "init ended while it set the sandbox up; run 'cordon doctor'");

	keeper->init = channel_new(keeper->loop, take_fd(&init), &handlers, keeper);
	keeper->stand_ins = stand_ins_new(&keeper->policy->stand_ins);
	broker_open(keeper, message_take_fd(&report));
	door_open(keeper, message_take_fd(&report));
	egress_link_open(keeper, message_take_fd(&report));
	keeper->proc = message_take_fd(&report);
	return 0;
}

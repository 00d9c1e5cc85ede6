#include "runtime/host/keeper/launch.h"

#include <errno.h>
#include <sys/socket.h>

#include "runtime/guest/init/init.h"
#include "runtime/host/keeper/net/broker.h"
#include "runtime/host/keeper/exec/command.h"
#include "runtime/host/keeper/control.h"
#include "runtime/host/keeper/net/intercept.h"
#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/host/keeper/net/forward.h"
#include "runtime/host/keeper/grant_plan.h"
#include "runtime/host/keeper/net/pending.h"
#include "runtime/host/keeper/net/recorder.h"
#include "runtime/host/keeper/protected_paths.h"
#include "runtime/host/keeper/stand_in.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/isolate/caller.h"
#include "runtime/lib/isolate/seccomp.h"
#include "runtime/lib/wire/layout.h"
#include "runtime/lib/wire/protocol.h"

static void become_ready(struct keeper *keeper, struct message *report)
{
	keeper->ready = true;
	keeper->stand_ins = stand_ins_new(&keeper->policy->stand_ins);
	door_open(keeper, message_take_fd(report, FD_INTERCEPT));

	int lobby = message_take_fd(report, FD_PENDING);
	lobby_open(keeper, lobby, message_take_fd(report, FD_RAW));
	egress_link_open(keeper, message_take_fd(report, FD_DNS));
	keeper->proc = message_take_fd(report, FD_PROC);
	keeper->watch.temporary = message_take_fd(report, FD_TMP);

	int listener = message_take_fd(report, FD_SECCOMP);
	if (keeper->inspection)
		observer_start(keeper, listener, message_take_fd(report, FD_DATAGRAMS));
	else if (keeper->brokers)
		broker_open(keeper, listener);
	seals_watch(keeper);
	pause_renew_lifetime(keeper);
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
	} else if (message->type == MSG_READY &&
		   message->fd_count == 6U + keeper->brokers + !!keeper->inspection) {
		become_ready(keeper, message);
	} else {
		if (message->type == MSG_ERROR)
			message_get_error(message, &keeper->failure);
		else if (message->type == MSG_READY)
			error_set(&keeper->failure, EMFILE, "cannot take init's descriptors");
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

static pid_t fork_init(struct keeper *keeper, struct error *err)
{
	int kinds = NAMESPACES_ALL & ~CLONE_NEWNET;

	cgroup_make(&keeper->cgroup);
	if (keeper->cgroup.controllers) {
		pid_t pid = namespaces_fork_into(keeper->cgroup.folder, kinds, &keeper->init_pidfd);

		if (pid >= 0)
			return pid;
		cgroup_remove(&keeper->cgroup);
	}
	return namespaces_fork(kinds, &keeper->init_pidfd, err);
}

int launch_fork(struct keeper *keeper, char **argv, struct error *err)
{
	static const struct channel_handlers handlers = { on_init_message, on_init_gone };
	auto_fd int ours = -1, theirs = -1;

	keeper->identity = identity_choose();
	if (message_socket_pair(&ours, &theirs, err) < 0)
		return -1;
	keeper->init_pid = fork_init(keeper, err);
	if (keeper->init_pid == 0)
		init_main(theirs, keeper->identity, argv);
	if (keeper->init_pid < 0)
		return -1;

	caller_probe(keeper->init_pid, keeper->init_pidfd, theirs, &keeper->broker_trouble);
	keeper->loop = loop_new();
	keeper->init = channel_new(keeper->loop, take_fd(&ours), &handlers, keeper);
	return 0;
}

static int send_grants(struct keeper *keeper, const struct host_folders *host, struct error *err)
{
	cleanup_with(grants_free) struct grants grants = { 0 };

	if (grant_plan(&grants, keeper->policy, host, keeper->record, err) < 0 ||
	    grants_settle(&grants, keeper->identity, err) < 0 ||
	    seals_open(keeper, &grants, err) < 0)
		return -1;
	for (size_t i = 0; i < grants.count; i++) {
		struct message order = { .type = MSG_GRANT };

		grant_put(&order, &grants.items[i]);
		channel_send(keeper->init, &order);
	}
	return 0;
}

/*
 * A set-id file harms nobody in the sandbox's own folders: they are nosuid inside, and closed
 * outside.
 */
static enum filter choose_filter(const struct keeper *keeper)
{
	if (keeper->inspection)
		return FILTER_UNDER_WATCH;
	return (keeper->policy->ptrace.value ? FILTER_TRACING : 0) |
	       (keeper->brokers ? 0 : FILTER_UNBROKERED) |
	       (keeper->image && keeper->policy->write.count == 0 ? FILTER_SET_ID : 0);
}

int launch_plan(struct keeper *keeper, const struct host_folders *host, struct error *err)
{
	const char *image = json_text(keeper->record, "image");
	auto_free char *folder = sandbox_path(&keeper->sandbox, host->state);
	auto_free char *image_root = xformat("%s/images/%s/root", host->state, image);
	auto_free char *image_record = xformat("../../images/%s/image.json", image);
	const struct policy *policy = keeper->policy;
	struct message order = { .type = MSG_PLAN };

	keeper->landlock_abi = landlock_abi();
	if (keeper->landlock_abi == 0 && !(policy->waivers.value & WAIVE_LANDLOCK))
		return landlock_explain_absence(err);
	keeper->brokers = !(policy->waivers.value & WAIVE_BROKER);
	if (keeper->brokers && *keeper->broker_trouble.text)
		return fail(err, 0, "%s", keeper->broker_trouble.text);
	if (*image && json_read_file(keeper->sandbox.folder, image_record, &keeper->image, err) < 0)
		return fail_advising(err,
				     "its image is gone; add that again with 'cordon image add'");
	if (namespaces_map(keeper->init_pid, sandbox_id(*image), sandbox_id(*image),
			   keeper->identity, err) < 0 ||
	    limits_apply(keeper, err) < 0 || observer_open(keeper, err) < 0 ||
	    send_grants(keeper, host, err) < 0)
		return -1;
	message_put_text(&order, keeper->sandbox.name);
	message_put_text(&order, folder);
	message_put_text(&order, keeper->authority);
	message_put_text(&order, *image ? image_root : NULL);
	message_put_number(&order, address_to_v4(policy->stand_ins.first));
	message_put_number(&order, choose_filter(keeper));
	message_put_number(&order, keeper->landlock_abi > 0);
	message_put_number(&order,
			   policy->limits.memory / 2); /* the rest has to be able to empty it */
	message_put_number(&order, limits_processors_for_init(keeper));
	message_put_number(&order, keeper->inspection == INSPECT_RESTRICTED);
	channel_send(keeper->init, &order);
	return 0;
}

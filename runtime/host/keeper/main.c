/*
 * cordon-keeper, from start to end. A client starts it and hands it a sandbox's folder. It forks
 * init, sends that the plan, serves once init is confined, and at last takes the sandbox down.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/guest/init/init.h"
#include "runtime/host/keeper/control.h"
#include "runtime/host/keeper/grant_plan.h"
#include "runtime/host/keeper/limits/disk.h"
#include "runtime/host/keeper/limits/pause.h"
#include "runtime/host/keeper/limits/usage_counters.h"
#include "runtime/host/keeper/net/forward.h"
#include "runtime/host/keeper/net/recorder.h"
#include "runtime/host/keeper/protected_paths.h"
#include "runtime/host/store/image.h"
#include "runtime/host/store/trust.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/base/signals.h"
#include "runtime/lib/isolate/caller.h"
#include "runtime/lib/isolate/seccomp.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/layout.h"

enum { FOLDER_CHECK_MS = 30 * 1000 };

struct launch {
	struct keeper keeper;
	struct store store;
	struct control *control;
	struct parts parts;
	struct protected_paths *protected; /* NULL if there are none */
	int init_pidfd;
	bool is_owned;               /* by the starter, until it has finished making the sandbox */
	bool is_ready;               /* init is confined */
	struct error failure;        /* or why it is not */
	struct error broker_trouble; /* why this host would not let the keeper broker */
};

static void become_ready(struct launch *launch, struct message *report)
{
	launch->is_ready = true;
	launch->keeper.proc = message_take_fd(report, FD_PROC);
	launch->keeper.tmp = message_take_fd(report, FD_TMP);
	net_open(launch->parts.net, report);
	protected_paths_watch(launch->protected);
	pause_renew_lifetime(launch->parts.limiter);
	keeper_log(&launch->keeper, "started", NULL);
	control_open(launch->control);
}

static void on_init_message(void *owner, struct message *message)
{
	struct launch *launch = owner;
	struct keeper *keeper = &launch->keeper;

	if (launch->is_ready && message->type == MSG_SOCKETS) {
		forward_hear_init(launch->parts.net, message);
	} else if (launch->is_ready && message->type == MSG_THAW) {
		pause_hear_thawed(launch->parts.limiter);
	} else if (launch->is_ready) {
		commands_hear_init(launch->parts.commands, message);
	} else if (message->type == MSG_READY && message->fd_count == 7U + keeper->brokers) {
		become_ready(launch, message);
	} else {
		if (message->type == MSG_ERROR)
			message_get_error(message, &launch->failure);
		else if (message->type == MSG_READY)
			error_set(&launch->failure, EMFILE, "cannot take init's descriptors");
		keeper_stop(keeper, "init could not set it up");
	}
}

static void on_init_gone(void *owner, int cause, const struct message *last)
{
	struct keeper *keeper = &((struct launch *)owner)->keeper;

	/* A reset is reported ahead of what init said before it went. */
	if (cause == ECONNRESET)
		channel_receive(keeper->init);
	keeper_stop(keeper, "its init has died");
}

static pid_t fork_init(struct keeper *keeper, int *ret_pidfd, struct error *err)
{
	int kinds = NAMESPACES_ALL & ~CLONE_NEWNET;

	cgroup_make(&keeper->cgroup, false);
	if (keeper->cgroup.controllers) {
		pid_t pid = namespaces_fork_into(keeper->cgroup.folder, kinds, ret_pidfd);

		if (pid >= 0)
			return pid;
		cgroup_remove(&keeper->cgroup);
	}
	return namespaces_fork(kinds, ret_pidfd, err);
}

/* This comes first of all: init is a copy of this process. */
static int start_init(struct launch *launch, char **argv, struct error *err)
{
	static const struct channel_handlers handlers = { on_init_message, on_init_gone };
	struct keeper *keeper = &launch->keeper;
	auto_fd int ours = -1, theirs = -1;

	keeper->identity = identity_choose();
	if (message_socket_pair(&ours, &theirs, err) < 0)
		return -1;
	keeper->init_pid = fork_init(keeper, &launch->init_pidfd, err);
	if (keeper->init_pid == 0)
		init_main(theirs, keeper->identity, argv);
	if (keeper->init_pid < 0)
		return -1;

	caller_probe(keeper->init_pid, launch->init_pidfd, theirs, &launch->broker_trouble);
	keeper->loop = loop_new_precise();
	keeper->init = channel_new(keeper->loop, take_fd(&ours), &handlers, launch);
	return 0;
}

/* The trust stores are written while init builds the root, unless init is to mount on one. */
static int begin_trust(const struct keeper *keeper, const struct grants *grants, struct error *err)
{
	for (size_t i = 0; i < grants->count; i++)
		if (path_within(grants->items[i].path, SANDBOX_TRUST) ||
		    path_within(grants->items[i].path, IMAGE_TRUST))
			return trust_prepare(&keeper->sandbox, keeper->policy, err);
	return trust_make_folder(&keeper->sandbox, keeper->policy, err);
}

static int send_grants(struct launch *launch, const struct host_folders *host, struct error *err)
{
	cleanup_with(grants_free) struct grants grants = { 0 };
	struct keeper *keeper = &launch->keeper;

	if (grant_plan(&grants, keeper->policy, host, &keeper->record, err) < 0 ||
	    grants_settle(&grants, keeper->identity, err) < 0 ||
	    begin_trust(keeper, &grants, err) < 0 ||
	    protected_paths_open(keeper, &grants, &launch->protected, err) < 0)
		return -1;
	for (size_t i = 0; i < grants.count; i++) {
		struct message message = { .type = MSG_GRANT };

		grant_put(&message, &grants.items[i]);
		channel_send(keeper->init, &message);
	}
	return 0;
}

/* A set-id file is harmless in a sandbox's own folders: nosuid inside, and closed outside. */
static enum filter choose_filter(const struct keeper *keeper)
{
	if (keeper->inspection)
		return FILTER_UNDER_WATCH;
	return (keeper->policy->ptrace.value ? FILTER_TRACING : 0) |
	       (keeper->brokers ? 0 : FILTER_UNBROKERED) |
	       (keeper->policy->write.count == 0 ? FILTER_SET_ID : 0);
}

/* Asking systemd is slow, so it waits until the policy shows a need. Returns whether init moved. */
static bool move_init_to_scope(struct keeper *keeper)
{
	struct error ignored; /* the limits are then watched, as on any host without a cgroup */

	if (keeper->cgroup.controllers ||
	    !(keeper->policy->limits.memory || keeper->policy->limits.cpu))
		return false;
	cgroup_make(&keeper->cgroup, true);
	if (keeper->cgroup.controllers &&
	    cgroup_set(&keeper->cgroup, "cgroup.procs", (uint64_t)keeper->init_pid, &ignored) < 0)
		cgroup_remove(&keeper->cgroup);
	return keeper->cgroup.controllers;
}

/* Commands can follow the plan at once; init reads them when it is ready. */
static int send_plan(struct launch *launch, const struct host_folders *host, struct error *err)
{
	struct keeper *keeper = &launch->keeper;
	const char *image = keeper->record.image;
	auto_free char *folder = sandbox_path(&keeper->sandbox, host->state);
	auto_free char *image_root = image_root_path(host->state, image);
	bool has_landlock = landlock_abi() > 0;
	const struct policy *policy = keeper->policy;
	struct message message = { .type = MSG_PLAN };

	if (!has_landlock && !(policy->waivers.value & WAIVE_LANDLOCK))
		return landlock_explain_absence(err);
	if (policy->user.value == USER_ROOT && !*image)
		return policy_refuse_root(policy, err);
	keeper->inspection = inspection_called(keeper->record.inspection);
	keeper->brokers = !(policy->waivers.value & WAIVE_BROKER);
	if (keeper->brokers && *launch->broker_trouble.text)
		return fail(err, ERR_UNAVAILABLE, "%s", launch->broker_trouble.text);
	if (*image && image_read_record(&launch->store, image, &keeper->image,
					&keeper->record.arena, err) < 0)
		return fail_advising(err,
				     "its image is gone; add that again with 'cordon image add'");
	commands_note_files(launch->parts.commands);

	unsigned id = sandbox_id(keeper_gives_root(keeper));
	bool has_moved = move_init_to_scope(keeper);
	if (namespaces_map(keeper->init_pid, id, id, keeper->identity, err) < 0 ||
	    limits_apply(keeper, err) < 0 || recorder_open(launch->parts.net, err) < 0 ||
	    send_grants(launch, host, err) < 0)
		return -1;
	message_put_text(&message, keeper->sandbox.name);
	message_put_text(&message, folder);
	message_put_text(&message, trust_folder(&keeper->sandbox, policy));
	message_put_text(&message, *image ? image_root : NULL);
	message_put_number(&message, address_to_v4(policy->fake_ip_range.first));
	message_put_number(&message, choose_filter(keeper));
	message_put_number(&message, has_landlock);
	message_put_number(&message, policy->limits.memory);
	message_put_number(&message, limits_processors_for_init(keeper));
	message_put_number(&message, keeper->inspection == INSPECT_RESTRICTED);
	message_put_number(&message, has_moved);
	message_put_number(&message, keeper_gives_root(keeper));
	message_put_number(&message, keeper->policy->user.value == USER_OF_E2B);
	channel_send(keeper->init, &message);
	return 0;
}

/* Init is a copy of the keeper and inherits this handler, but must not use the socket. */
static void tell_starter(const char *why)
{
	struct error err;

	error_set(&err, ERR_UNAVAILABLE, "%s", why);
	if (getpid() != 1)
		message_send_error(HELPER_SOCKET, &err);
}

/* For failures before the keeper is in its folder, where it has nothing to clean up. */
static _Noreturn void refuse_to_start(const char *why)
{
	tell_starter(why);
	_exit(1);
}

/* The kernel lets init be reaped only after every other process of its namespace. */
static void end_init(struct launch *launch)
{
	if (launch->keeper.init_pid > 0) {
		process_signal(launch->init_pidfd, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(launch->keeper.init_pid, NULL, 0));
	}
	cgroup_remove(&launch->keeper.cgroup);
}

/* A damaged sandbox's files can be copied out without its record. */
static int read_settings(struct keeper *keeper, struct error *err)
{
	struct error trouble;

	if (keeper->is_salvage)
		keeper->policy = policy_empty();
	else if (sandbox_read_policy(&keeper->sandbox, &keeper->policy, err) < 0)
		return -1;
	keeper->rules = keeper->policy;
	if (sandbox_record_read(&keeper->sandbox, &keeper->record, &trouble) == 0 ||
	    (keeper->is_salvage && !is_shortage(trouble.code)))
		return 0;
	*err = trouble;
	return -1;
}

static int open_journal(struct keeper *keeper, struct error *err)
{
	journal_open(&keeper->journal, keeper->sandbox.folder, keeper->sandbox.name,
		     keeper->policy);
	return audit_flush(&keeper->journal.audit) < 0 ?
		       audit_explain(&keeper->journal.audit, err) :
		       0;
}

static int start(struct launch *launch, char **argv, struct error *err)
{
	struct keeper *keeper = &launch->keeper;
	auto_message struct message request = { 0 };
	auto_git_user struct git_user git = { 0 };
	struct host_folders host = { .git = &git };

	int forked = start_init(launch, argv, err);
	int got = message_receive(HELPER_SOCKET, &request);
	if (got == 0) { /* the client found that it had nothing to start */
		end_init(launch);
		_exit(0);
	}
	if (got < 0 || request.type != MSG_START)
		refuse_to_start(
			"cordon-keeper is of another version than cordon; install Cordon again");
	span_to_text(span_of(message_get_text(&request)), keeper->sandbox.name,
		     sizeof(keeper->sandbox.name));
	keeper->sandbox.throwaway = message_get_number(&request, 1);
	launch->is_owned = message_get_number(&request, 1);
	keeper->is_salvage = message_get_number(&request, 1);
	host.state = message_get_text(&request);
	host.state_as_named = message_get_text(&request);
	host.settings = message_get_text(&request);
	host.home = message_get_text(&request);
	host.program = message_get_text(&request);
	host.helpers = message_get_text(&request);
	git.home = host.home;
	message_get_list(&request, &git.prefixes);
	message_get_list(&request, &git.files);
	keeper->sandbox.folder = message_take_fd(&request, FD_SANDBOX);
	int alive = message_take_fd(&request, FD_ALIVE_LOCK);
	launch->control = control_new(keeper, alive, &launch->parts);
	net_take_vaults(launch->parts.net, &request, UINT64_MAX);
	if (request.malformed)
		refuse_to_start("the keeper did not get its descriptors; raise 'ulimit -n'");
	if (fchdir(keeper->sandbox.folder) < 0)
		refuse_to_start("the keeper cannot enter the sandbox's folder");
	fd_raise_limit();
	signals_for_failed_writes(SIG_IGN);
	if (store_open_at(&launch->store, host.state, err) < 0 || forked < 0 ||
	    read_settings(keeper, err) < 0 || send_plan(launch, &host, err) < 0 ||
	    trust_prepare(&keeper->sandbox, keeper->policy, err) < 0 ||
	    open_journal(keeper, err) < 0 || usage_counters_open(launch->parts.limiter, err) < 0)
		return -1;
	disk_open(launch->parts.limiter);
	return control_listen(launch->control, fcntl(HELPER_SOCKET, F_DUPFD_CLOEXEC, 0),
			      launch->is_owned, err);
}

static void on_signal(int signal, short what, void *keeper)
{
	keeper_stop(keeper, "its keeper was told to end");
}

static bool folder_exists(const struct keeper *keeper)
{
	struct stat status;

	return fstat(keeper->sandbox.folder, &status) < 0 || status.st_nlink > 0;
}

/* A sandbox whose folder someone removed by hand could never be reached, or stopped, again. */
static void check_folder(int fd, short what, void *keeper)
{
	if (!folder_exists(keeper))
		keeper_stop(keeper, "its folder was removed");
}

static void serve(struct keeper *keeper)
{
	struct timeval interval = clock_interval(FOLDER_CHECK_MS);
	struct event *events[] = {
		event_watch(keeper->loop, -1, 0, check_folder, keeper),
		event_watch(keeper->loop, SIGTERM, EV_SIGNAL, on_signal, keeper),
	};

	event_add(events[0], &interval);
	event_base_dispatch(keeper->loop);
	for (size_t i = 0; i < COUNT(events); i++)
		event_drop(&events[i]);
}

static void report_failure(struct launch *launch)
{
	struct keeper *keeper = &launch->keeper;
	struct error *failure = &launch->failure;

	if (*failure->text == '\0')
		error_set(failure, ERR_UNAVAILABLE, "%s; run 'cordon doctor'", keeper->ending);
	if (!keeper->journal.sandbox)
		journal_open(&keeper->journal, keeper->sandbox.folder, keeper->sandbox.name,
			     keeper->policy);
	keeper_log(keeper, "failed", failure->text);
	error_place(failure, "cannot start '%s'", keeper->sandbox.name);
	if (message_send_error(HELPER_SOCKET, failure) < 0)
		keeper->fate = launch->is_owned ? FATE_ABANDONED : FATE_KEPT;
}

static void end_sandbox(struct launch *launch)
{
	const struct keeper *keeper = &launch->keeper;
	struct error ignored; /* the next sweep tries again */

	journal_close(&launch->keeper.journal);
	unlink("control");
	net_close(launch->parts.net);
	end_init(launch);
	protected_paths_close(launch->protected);
	if (keeper->fate != FATE_KEPT && folder_exists(keeper) && launch->store.path)
		sandbox_erase(&launch->store, &keeper->sandbox,
			      keeper->fate == FATE_EXPIRED ? ERASE_EXPIRED : ERASE_SAVING, NULL,
			      &ignored);
}

int main(int argc, char **argv)
{
	static struct launch launch = { .keeper.sandbox = SANDBOX_CLOSED,
					.keeper.tmp = -1,
					.store = STORE_CLOSED };

	helper_check_started();
	umask(077);
	before_ending(tell_starter);

	int started = start(&launch, argv, &launch.failure);
	before_ending(NULL);
	if (started == 0)
		serve(&launch.keeper);
	if (launch.is_ready) {
		limits_refresh_usage(launch.parts.limiter);
		net_finish(launch.parts.net);
		commands_end_all(launch.parts.commands);
		keeper_log(&launch.keeper, "stopped", launch.keeper.ending);
	} else {
		report_failure(&launch);
	}
	end_sandbox(&launch);
	return 0;
}

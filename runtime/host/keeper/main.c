/* cordon-keeper: started by a client, which then hands it a sandbox's folder and its lock. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/host/keeper/exec/command.h"
#include "runtime/host/keeper/control.h"
#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/host/keeper/launch.h"
#include "runtime/host/keeper/net/recorder.h"
#include "runtime/host/keeper/protected_paths.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/protocol.h"

enum { FOLDER_CHECK_MS = 30 * 1000 };

/* While it starts, the keeper has no other way to say anything. Init, its copy, has. */
static void tell_starter(const char *why)
{
	struct error err;

	error_set(&err, 0, "%s", why);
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
static void end_init(struct keeper *keeper)
{
	if (keeper->init_pid > 0) {
		process_signal(keeper->init_pidfd, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(keeper->init_pid, NULL, 0));
	}
	cgroup_remove(&keeper->cgroup);
}

static int read_settings(struct keeper *keeper, struct error *err)
{
	if (keeper->mode.is_salvage) {
		keeper->record = json_read_optional(keeper->sandbox.folder, "sandbox.json");
		keeper->policy = policy_empty();
		return 0;
	}
	if (sandbox_read_policy(&keeper->sandbox, &keeper->policy, err) < 0)
		return -1;
	return sandbox_read_record(&keeper->sandbox, &keeper->record, err);
}

static int start(struct keeper *keeper, char **argv, struct error *err)
{
	auto_message struct message request = { 0 };
	auto_git_user struct git_user git = { 0 };
	struct host_folders host = { .git = &git };

	int forked = launch_fork(keeper, argv, err);
	int got = message_receive(HELPER_SOCKET, &request);
	if (got == 0) { /* the client found that it had nothing to start */
		end_init(keeper);
		_exit(0);
	}
	if (got < 0 || request.type != MSG_START)
		refuse_to_start(
			"cordon-keeper is of another version than cordon; install Cordon again");
	span_to_text(span_of(message_get_text(&request)), keeper->sandbox.name,
		     sizeof(keeper->sandbox.name));
	keeper->sandbox.throwaway = message_get_number(&request, 1);
	keeper->mode.is_owned = message_get_number(&request, 1);
	keeper->mode.is_salvage = message_get_number(&request, 1);
	keeper->authority = xstrdup(message_get_text(&request));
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
	keeper->lock = message_take_fd(&request, FD_ALIVE_LOCK);
	for (int i = 0; i < VAULTS; i++)
		keeper->vaults[i] = message_take_optional_fd(&request, FD_SECRETS + i);
	for (int i = 0; i < JOURNAL_STREAMS; i++)
		keeper->journals[i] =
			JOURNAL_WRITER(keeper->sandbox.folder, (enum journal_stream)i);
	if (request.malformed)
		refuse_to_start("the keeper did not get its descriptors; raise 'ulimit -n'");
	if (fchdir(keeper->sandbox.folder) < 0)
		refuse_to_start("the keeper cannot enter the sandbox's folder");
	fd_raise_limit();
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ,
	       SIG_IGN); /* the starter's 'ulimit -f' may cost records, but not the sandbox */
	if (forked < 0 || read_settings(keeper, err) < 0)
		return -1;
	keeper->rules = keeper->policy;

	keeper->started = clock_stamp(0);
	if (launch_plan(keeper, &host, err) < 0)
		return -1;
	tally_open(keeper);
	disk_open(keeper);
	return control_listen(keeper, fcntl(HELPER_SOCKET, F_DUPFD_CLOEXEC, 0), err);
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

static void report_failure(struct keeper *keeper)
{
	struct error *failure = &keeper->failure;

	if (*failure->text == '\0')
		error_set(failure, 0, "%s; run 'cordon doctor'", keeper->ending);
	keeper_log(keeper, "failed", failure->text);
	error_place(failure, "cannot start '%s'", keeper->sandbox.name);
	if (message_send_error(HELPER_SOCKET, failure) < 0)
		keeper->abandoned = keeper->mode.is_owned;
}

static void end_sandbox(struct keeper *keeper)
{
	struct error ignored; /* the next sweep tries again */

	unlink("control");
	observer_close(keeper);
	egress_link_close(keeper);
	end_init(keeper);
	seals_close(keeper);
	if (keeper->abandoned && folder_exists(keeper)) {
		auto_store struct store store = {
			xstrdup("the state folder"),
			open("../../sandboxes", O_PATH | O_DIRECTORY | O_CLOEXEC),
			open("../../scratch", O_PATH | O_DIRECTORY | O_CLOEXEC)
		};

		sandbox_erase(&store, &keeper->sandbox,
			      keeper->has_expired ? ERASE_EXPIRED : ERASE_SAVING, NULL, &ignored);
	}
}

int main(int argc, char **argv)
{
	static struct keeper keeper = { .sandbox = SANDBOX_CLOSED };

	helper_check_started();
	umask(077);
	before_starving(tell_starter);

	int started = start(&keeper, argv, &keeper.failure);
	before_starving(NULL);
	if (started == 0)
		serve(&keeper);
	if (keeper.ready) {
		tally_refresh(&keeper);
		command_end_all(&keeper);
		keeper_log(&keeper, "stopped", keeper.ending);
	} else {
		report_failure(&keeper);
	}
	end_sandbox(&keeper);
	return 0;
}

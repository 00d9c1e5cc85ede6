/* cordon-keeper: started by a client, which hands it the sandbox's folder and its lock. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "runtime/base/fd.h"
#include "runtime/base/process.h"
#include "runtime/base/protocol.h"
#include "runtime/base/remove.h"
#include "runtime/keeper/command.h"
#include "runtime/keeper/control.h"
#include "runtime/keeper/egress_link.h"
#include "runtime/keeper/launch.h"

enum { FOLDER_CHECK_MS = 30 * 1000 };

static int start(struct keeper *keeper, char **argv, struct error *err)
{
	auto_message struct message request = { 0 };
	struct host_folders host;

	if (message_receive(KEEPER_FD_STARTER, &request) <= 0 || request.type != MSG_START)
		return fail(
			err, 0,
			"cordon-keeper is of another version than cordon; install Cordon again");
	span_to_text(span_of(message_get_text(&request)), keeper->sandbox.name,
		     sizeof(keeper->sandbox.name));
	keeper->sandbox.throwaway = message_get_number(&request, 1);
	keeper->authority = xstrdup(message_get_text(&request));
	host.state = message_get_text(&request);
	host.settings = message_get_text(&request);
	host.home = message_get_text(&request);
	if (request.malformed || fchdir(keeper->sandbox.folder) < 0)
		return fail(err, errno, "the keeper cannot enter the sandbox's folder");
	if (sandbox_read_policy(&keeper->sandbox, &keeper->policy, err) < 0)
		return -1;
	keeper->rules = keeper->policy;

	/* init builds its root while the keeper prepares the rest. */
	auto_fd int init = -1;
	if (launch_begin(keeper, &host, argv, &init, err) < 0)
		return -1;
	fd_raise_limit();
	signal(SIGPIPE, SIG_IGN);
	keeper->loop = loop_new();
	keeper->started = clock_stamp(0);
	if (sandbox_read_record(&keeper->sandbox, &keeper->record, err) < 0 ||
	    control_listen(keeper, err) < 0)
		return -1;
	return launch_finish(keeper, take_fd(&init), err);
}

static void on_signal(int signal, short what, void *keeper)
{
	keeper_stop(keeper, "its keeper was told to end");
}

/* A sandbox whose folder someone removed by hand could never be reached, or stopped, again. */
static void check_folder(int fd, short what, void *argument)
{
	struct keeper *keeper = argument;
	struct stat status;

	if (fstat(keeper->sandbox.folder, &status) == 0 && status.st_nlink == 0)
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
	control_greet_starter(keeper, KEEPER_FD_STARTER);
	keeper_log(keeper, "started", NULL);
	event_base_dispatch(keeper->loop);
	for (size_t i = 0; i < COUNT(events); i++)
		event_drop(&events[i]);
	command_end_all(keeper);
	keeper_log(keeper, "stopped", keeper->ending);
}

/* The kernel lets init be reaped only after every other process of its namespace. */
static void end_sandbox(struct keeper *keeper)
{
	struct error ignored; /* the next sweep tries again */

	if (keeper->init_pid > 0)
		process_signal(keeper->init_pidfd, SIGKILL);
	unlink("control");
	egress_link_close(keeper);
	if (keeper->init_pid > 0)
		TEMP_FAILURE_RETRY(waitpid(keeper->init_pid, NULL, 0));
	if (keeper->abandoned) {
		auto_fd int scratch = open("..", O_PATH | O_DIRECTORY | O_CLOEXEC);

		remove_tree(scratch, keeper->sandbox.name, &ignored);
	}
}

int main(int argc, char **argv)
{
	static struct keeper keeper = { .sandbox.folder = KEEPER_FD_FOLDER };
	struct error err;

	if (fcntl(KEEPER_FD_STARTER, F_GETFD) < 0) {
		fputs("cordon-keeper is started by cordon; run 'cordon --help'\n", stderr);
		return EXIT_USAGE;
	}
	umask(077);
	for (int i = 0; i < JOURNAL_STREAMS; i++)
		keeper.journals[i] = JOURNAL_WRITER(KEEPER_FD_FOLDER, (enum journal_stream)i);
	if (start(&keeper, argv, &err) == 0) {
		serve(&keeper);
	} else {
		auto_message struct message failure = { .type = MSG_ERROR };

		keeper_log(&keeper, "failed", err.text);
		message_put_error(&failure, &err);
		keeper.abandoned =
			message_send(KEEPER_FD_STARTER, &failure) < 0 && keeper.sandbox.throwaway;
	}
	end_sandbox(&keeper);
	return 0;
}

/*
 * The kernel drops any signal that the workload sends to PID 1 unless it is handled or blocked,
 * and only SIGCHLD is. Everything that could block, such as opening a file, is left to the child.
 */
#include "runtime/guest/init/serve.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/guest/init/child.h"
#include "runtime/guest/init/sweep.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/wire/spawn.h"

enum {
	SWEEP_PAUSE_MS = 1,
	SWEEPS_MAX = 2000, /* what is left by then is stuck in the kernel, with SIGKILL pending */
};

/* The first process of a command. */
struct child {
	uint32_t id;
	pid_t pid;
	int exit_code;      /* -1 until it is reaped */
	size_t threads;     /* in the sandbox when it failed */
	enum reach killing; /* what is being swept */
	enum reach at_exit; /* what to sweep once it has ended */
	unsigned sweeps;
	bool awaits_all;
	LIST_ENTRY(child) link;
};

struct init {
	int keeper;
	bool frozen;
	LIST_HEAD(, child) commands;
};

static void report_exit(const struct init *init, const struct child *command)
{
	auto_message struct message exited = { .type = MSG_EXITED, .id = command->id };
	struct rusage reaped = { 0 };
	struct timeval cpu;

	getrusage(RUSAGE_CHILDREN, &reaped);
	timeradd(&reaped.ru_utime, &reaped.ru_stime, &cpu);
	message_put_number(&exited, (uint64_t)command->exit_code);
	message_put_number(&exited, command->threads);
	message_put_number(&exited, (uint64_t)(cpu.tv_sec * 1000000 + cpu.tv_usec));
	message_put_number(&exited, (uint64_t)reaped.ru_maxrss);
	message_send(init->keeper, &exited);
}

static void spawn(struct init *init, struct message *request)
{
	pid_t pid = fork();
	struct error err;

	if (pid == 0)
		child_main(init->keeper, request);
	if (pid < 0) {
		error_set(&err, errno, "cannot start a process in the sandbox");
		error_advise(&err, "run 'cordon stop' on it, or raise 'processes' under [limits]");
		process_explain(&err);
		child_report_failure(init->keeper, request->id, &err);
		report_exit(init,
			    &(struct child){ .id = request->id, .exit_code = EXIT_CORDON_FAILED });
		return;
	}

	struct child *command = xcalloc(1, sizeof(*command));
	*command = (struct child){ .id = request->id, .pid = pid, .exit_code = -1 };

	enum survivors survivors = (enum survivors)message_get_number(request, SURVIVORS_AWAITED);
	command->at_exit = survivors == SURVIVORS_DIE ? REACH_ALL : REACH_NONE;
	command->awaits_all = survivors == SURVIVORS_AWAITED;
	LIST_INSERT_HEAD(&init->commands, command, link);
}

static void make_sockets(const struct init *init)
{
	static const int families[] = { AF_INET, AF_INET6 };
	auto_message struct message reply = { .type = MSG_SOCKETS };

	for (unsigned i = 0; i < COUNT(families); i++) {
		int made = socket(families[i], SOCK_STREAM | SOCK_CLOEXEC, 0);

		if (made >= 0)
			message_put_fd(&reply, FD_IPV4 + i, made);
	}
	message_send(init->keeper, &reply);
}

static void thaw(struct init *init, struct message *request)
{
	init->frozen = false;
	for (pid_t pid; (pid = (pid_t)message_get_number(request, INT32_MAX)) > 0;)
		kill(pid == 1 ? -1 : pid, SIGCONT); /* init's own id stands for all */
	message_send(init->keeper, &(struct message){ .type = MSG_THAW });
}

static void signal_command(struct init *init, struct message *request)
{
	struct child *command;

	LIST_FOREACH(command, &init->commands, link) {
		if (command->id != request->id)
			continue;
		if (request->type == MSG_KILL) {
			enum reach reach = (enum reach)message_get_number(request, REACH_TREE);

			command->killing = reach > command->killing ? reach : command->killing;
			if (command->exit_code < 0)
				kill(command->pid, SIGKILL); /* it may not have its tag yet */
		} else if (request->type == MSG_SIGNAL && command->exit_code < 0) {
			kill(-command->pid, (int)message_get_number(request, NSIG - 1));
			if (message_get_number(request, 1) && command->at_exit == REACH_NONE)
				command->at_exit = REACH_SESSION;
		}
	}
}

static void handle(struct init *init, struct message *request)
{
	init->frozen |= request->type == MSG_FREEZE;
	if (request->type == MSG_SPAWN)
		spawn(init, request);
	else if (request->type == MSG_SOCKETS)
		make_sockets(init);
	else if (request->type == MSG_THAW)
		thaw(init, request);
	else if (request->type == MSG_KILL && request->id == 0)
		kill(-1, SIGKILL);
	else
		signal_command(init, request);
}

static void reap(struct init *init)
{
	struct child *command;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
		/* A child that made init its tracer has stopped, and will never be let go. */
		if (WIFSTOPPED(status)) {
			kill(pid, SIGKILL);
			continue;
		}
		LIST_FOREACH(command, &init->commands, link) {
			if (command->pid == pid && command->exit_code < 0) {
				command->exit_code = process_exit_code(status);
				command->threads = command->exit_code ? sweep_count_threads() : 0;
				if (command->killing < command->at_exit)
					command->killing = command->at_exit;
			}
		}
	}
}

/* Returns whether there was anything left to kill. */
static bool sweep(const struct child *command)
{
	if (command->killing == REACH_ALL)
		return kill(-1, SIGKILL) == 0;
	return sweep_kill(command->id, command->killing == REACH_SESSION ? command->pid : 0) > 0;
}

/* An exit is reported once all that was to die with it has. Returns whether a sweep goes on. */
static bool settle(struct init *init)
{
	bool busy = false;

	for (struct child *command = LIST_FIRST(&init->commands), *next; command; command = next) {
		next = LIST_NEXT(command, link);
		if (command->killing != REACH_NONE && command->sweeps++ < SWEEPS_MAX &&
		    sweep(command)) {
			busy = true;
		} else if (command->exit_code >= 0 &&
			   (!command->awaits_all || command->killing != REACH_NONE ||
			    kill(-1, 0) < 0)) {
			report_exit(init, command);
			LIST_REMOVE(command, link);
			free(command);
		}
	}
	return busy;
}

void serve_keeper(int keeper)
{
	struct init init = { .keeper = keeper };
	sigset_t children;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_SETMASK, &children, NULL);

	struct pollfd watched[] = {
		{ .fd = keeper, .events = POLLIN },
		{ .fd = signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC), .events = POLLIN },
	};
	while (watched[1].fd >= 0) {
		auto_message struct message request = { 0 };
		struct signalfd_siginfo signal;
		bool sweeping = settle(&init);
		int events = poll(watched, COUNT(watched),
				  sweeping ? SWEEP_PAUSE_MS : IDLE_BEFORE_TRIM_MS);

		if (events == 0 && !sweeping) {
			malloc_trim(0);
			events = poll(watched, COUNT(watched), -1);
		}
		if (events <= 0)
			continue;
		if (watched[1].revents && read(watched[1].fd, &signal, sizeof(signal)) > 0)
			reap(&init);
		if (watched[0].revents && message_receive(keeper, &request) <= 0)
			break;
		if (request.type != 0)
			handle(&init, &request);
		if (init.frozen) /* on request, and again whenever a child has woken itself */
			kill(-1, SIGSTOP);
	}
	_exit(0);
}

#include "runtime/guest/init/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <termios.h>

#include "runtime/guest/envd/envd.h"
#include "runtime/guest/init/copy.h"
#include "runtime/guest/init/sweep.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/isolate/seccomp.h"
#include "runtime/lib/wire/layout.h"
#include "runtime/lib/wire/spawn.h"

void child_report_failure(int keeper, uint32_t command, const struct error *err)
{
	auto_message struct message failed = { .type = MSG_FAILED, .id = command };

	message_put_error(&failed, err);
	message_send(keeper, &failed);
}

static int make_pipe(int stream, struct message *started)
{
	int ends[2], inner = stream == STDIN_FILENO ? 0 : 1;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	message_put_fd(started, fd_name_after(FD_STDIN, stream), ends[!inner]);
	return dup2(ends[inner], stream);
}

static int make_terminal(const struct winsize *window, struct message *started)
{
	int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC), unlocked = 0;
	struct termios modes;

	if (master < 0 || ioctl(master, TIOCSPTLCK, &unlocked) < 0)
		return -1;

	int terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (terminal < 0 || ioctl(terminal, TIOCSCTTY, 0) < 0 ||
	    ioctl(terminal, TIOCSWINSZ, window) < 0 || tcgetattr(terminal, &modes) < 0)
		return -1;
	modes.c_iflag |= IUTF8;
	message_put_fd(started, FD_STDIN, master);
	message_copy_fd(started, FD_STDOUT, master);
	if (tcsetattr(terminal, TCSANOW, &modes) < 0 || dup2(terminal, STDIN_FILENO) < 0)
		return -1;
	return dup2(terminal, STDOUT_FILENO);
}

/* Made here, they belong to the sandbox's user, and so can be opened again as /dev/stdout. */
static int make_streams(int keeper, uint32_t command, const struct spawn *spawn)
{
	auto_message struct message started = { .type = MSG_STARTED, .id = command };

	if (spawn->terminal ?
		    make_terminal(&spawn->window, &started) < 0 :
		    make_pipe(STDIN_FILENO, &started) < 0 || make_pipe(STDOUT_FILENO, &started) < 0)
		return -1;
	if (spawn->separate_stderr ? make_pipe(STDERR_FILENO, &started) < 0 :
				     dup2(STDOUT_FILENO, STDERR_FILENO) < 0)
		return -1;
	return message_send(keeper, &started);
}

/* The count of processes is the user namespace's own, and init is among them. */
static int set_limits(uint64_t processes, bool files_grow, struct error *err)
{
	struct rlimit limit;

	if (processes > 0 && getrlimit(RLIMIT_NPROC, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max = smaller(processes + 1, limit.rlim_max);
		if (setrlimit(RLIMIT_NPROC, &limit) < 0)
			return fail(err, errno, "cannot limit the command's processes");
	}
	if (!files_grow && setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0 }) < 0)
		return fail(err, errno, "cannot limit the command's files");
	return 0;
}

static int prepare(int keeper, uint32_t command, const struct spawn *spawn, struct error *err)
{
	sigset_t none;

	sigemptyset(&none);
	if (sigprocmask(SIG_SETMASK, &none, NULL) < 0 || setsid() < 0)
		return fail(err, errno, "cannot give the command a session");
	if (sweep_tag(command) < 0) {
		error_set(err, errno, "cannot tag the command");
		return fail_advising(err, "restart the sandbox with 'ulimit -x' unlimited");
	}
	if (make_streams(keeper, command, spawn) < 0) {
		error_set(err, errno, "cannot make the command's streams");
		return err->code == ENOSPC ?
			       fail_advising(err,
					     "raise the sysctl kernel.pty.max, or give --no-tty") :
			       -1;
	}
	if (seccomp_confine(FILTER_COMMAND, NULL, err) < 0)
		return -1;
	if (chdir(SANDBOX_WORKSPACE) < 0 && spawn->workdir[0] != '/')
		error_set(err, errno, "cannot enter " SANDBOX_WORKSPACE);
	else if (*spawn->workdir && chdir(spawn->workdir) < 0)
		error_set(err, errno, "cannot enter '%s' in the sandbox", spawn->workdir);
	else
		return 0;
	return fail_advising(err, "give --workdir a folder that exists there");
}

static int execute(const struct spawn *spawn, char **environment, struct error *err)
{
	if (spawn->by_shell)
		spawn->argv.items[0] = xstrdup(sandbox_shell());

	const char *program = spawn->argv.items[0];
	environ = environment;
	setenv("SHELL", sandbox_shell(), 0);
	execvp(program, spawn->argv.items);
	if (errno != ENOENT && errno != ENOTDIR) {
		error_set(err, errno, "cannot execute '%s'", program);
		return EXIT_NOT_EXECUTABLE;
	}
	if (strchr(program, '/') && access(program, F_OK) == 0)
		error_set(err, ERR_NOT_FOUND,
			  "cannot execute '%s': its interpreter is not in the sandbox", program);
	else
		error_set(err, ERR_NOT_FOUND, "'%s' was not found in the sandbox", program);
	return EXIT_NOT_FOUND;
}

void child_main(int keeper, struct message *request)
{
	struct strings environment = { 0 };
	int exit_code = EXIT_CORDON_FAILED;
	struct spawn spawn = { 0 };
	struct error err;

	spawn_get(request, &spawn);
	message_get_list(request, &environment);

	uint64_t processes = message_get_number(request, UINT32_MAX);
	bool files_grow = message_get_number(request, 1);
	if (request->malformed) {
		error_set(&err, ERR_LIMIT,
			  "init did not get the command's descriptors; raise 'ulimit -n' and "
			  "restart the sandbox");
	} else if (set_limits(processes, files_grow, &err) == 0 &&
		   prepare(keeper, request->id, &spawn, &err) == 0) {
		if (spawn.kind != SPAWN_PROGRAM) {
			fd_close_others(NULL, 0);
			environ = environment.items;
			_exit(spawn.kind >= SPAWN_CALL ? envd_main() : copy_main(&spawn));
		}
		exit_code = execute(&spawn, environment.items, &err);
	}
	child_report_failure(keeper, request->id, &err);
	_exit(exit_code);
}

#include "runtime/guest/gui/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/wire/protocol.h"

/* Returns only if it fails. All are first moved clear of the numbers that they are to take. */
static void exec_child(const char *const *argv, const int *fds, bool tied, int *report)
{
	int moved[SUBPROCESS_FDS];

	*report = fcntl(*report, F_DUPFD_CLOEXEC, SUBPROCESS_FDS);
	for (int i = 0; i < SUBPROCESS_FDS; i++)
		moved[i] = fds[i] ? fcntl(fds[i], F_DUPFD_CLOEXEC, SUBPROCESS_FDS) : i;
	for (int i = 0; i < SUBPROCESS_FDS; i++)
		if (fds[i] && dup2(moved[i], i) < 0)
			return;
	signal(SIGPIPE, SIG_DFL);
	if (!tied || prctl(PR_SET_PDEATHSIG, SIGKILL) == 0)
		execvp(argv[0], (char *const *)argv);
}

int subprocess_start(struct subprocess *child, const char *const *argv,
		     const int fds[SUBPROCESS_FDS], bool tied, struct error *err)
{
	int ends[2], cause = 0;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, errno, "cannot start '%s'", argv[0]);

	auto_fd int failure = ends[0], report = ends[1];
	child->pid = fork();
	if (child->pid == 0) {
		exec_child(argv, fds, tied, &report);
		cause = errno;
		_exit(write(report, &cause, sizeof(cause)) < 0 ? EXIT_CORDON_FAILED :
								 EXIT_NOT_EXECUTABLE);
	}
	close_fd(&report);
	if (child->pid < 0 || read(failure, &cause, sizeof(cause)) != 0 ||
	    (child->pidfd = process_open(child->pid, 0)) < 0)
		return fail(err, cause ? cause : errno, "cannot start '%s'", argv[0]);
	return 0;
}

bool subprocess_ends_within(const struct subprocess *child, int milliseconds)
{
	return child->pidfd < 0 ||
	       poll(&(struct pollfd){ child->pidfd, POLLIN }, 1, milliseconds) > 0;
}

int subprocess_finish(struct subprocess *child)
{
	int status = 0;

	if (child->pidfd >= 0 && process_signal(child->pidfd, SIGKILL) == 0)
		waitpid(child->pid, &status, 0);
	close_fd(&child->pidfd);
	return process_exit_code(status);
}

#include "runtime/frontends/remote/serve.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/api/exec.h"
#include "runtime/frontends/remote/mirror.h"
#include "runtime/frontends/remote/mux.h"
#include "runtime/frontends/remote/transport.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/base/terminal.h"
#include "runtime/lib/wire/protocol.h"

struct child {
	const struct gateway_request *request;
	struct streams inner;
	int master; /* of its terminal, if it has one */
	int pidfd;
	pid_t pid;
};

static void child_close(struct child *child)
{
	if (child->pid > 0 && kill(child->pid, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
	streams_close(&child->inner);
	close_fd(&child->master);
	close_fd(&child->pidfd);
}

/* Unless it gets the keys, the caller's own terminal is not raw, and still ends the lines. */
static int open_terminal(struct child *child)
{
	struct termios modes;

	child->master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	if (child->master < 0 || unlockpt(child->master) < 0 ||
	    tcgetattr(child->master, &modes) < 0)
		return -1;
	if (!(child->request->terminals & 1U << STDIN_FILENO))
		modes.c_oflag &= ~(tcflag_t)OPOST;
	return tcsetattr(child->master, TCSANOW, &modes) < 0 ?
		       -1 :
		       ioctl(child->master, TIOCSWINSZ, &child->request->window);
}

static int open_stream(struct child *child, struct mux *mux, int stream)
{
	unsigned terminals = child->request->terminals;
	bool is_output = stream != STDIN_FILENO;
	int *inner = &child->inner.fds[stream], outer = -1, ends[2];

	if (stream == STDERR_FILENO &&
	    (child->request->outputs_are_one || terminals >> STDOUT_FILENO == 03)) {
		*inner = fcntl(child->inner.fds[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
	} else if (terminals & 1U << stream) {
		*inner = ioctl(child->master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
		outer = fcntl(child->master, F_DUPFD_CLOEXEC, 0);
	} else if (pipe2(ends, O_CLOEXEC) == 0) {
		*inner = ends[is_output];
		outer = ends[!is_output];
		fd_set_nonblocking(outer);
	}
	mux_attach(mux, stream, outer, is_output);
	return *inner < 0 ? -1 : 0;
}

static void exec_cordon(const struct child *child)
{
	const struct gateway_request *request = child->request;

	unsetenv(GATEWAY_VARIABLE);
	for (size_t i = 0; i < request->variables.count; i++) {
		if (strchr(request->variables.items[i], '='))
			putenv(request->variables.items[i]);
		else
			unsetenv(request->variables.items[i]);
	}
	for (int number = 1; number < SIGRTMIN; number++) /* whatever sshd was started with */
		signal(number, SIG_DFL);
	for (int i = 0; i < MUX_STREAMS; i++)
		dup2(child->inner.fds[i], i);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && setsid() >= 0 &&
	    (!(request->terminals & 1U << STDIN_FILENO) || ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0))
		execv("/proc/self/exe", request->argv.items);
	_exit(EXIT_CORDON_FAILED);
}

static int start(struct child *child, struct mux *mux, struct error *err)
{
	if (child->request->terminals && open_terminal(child) < 0)
		return fail(err, errno, "cannot open a terminal");
	for (int i = 0; i < MUX_STREAMS; i++)
		if (open_stream(child, mux, i) < 0)
			return fail(err, errno, "cannot make the command's streams");
	child->pid = fork();
	if (child->pid == 0)
		exec_cordon(child);
	if (child->pid < 0 || (child->pidfd = process_open(child->pid, 0)) < 0)
		return fail(err, errno, "cannot start cordon");
	streams_close(&child->inner);
	return 0;
}

static int run(const struct gateway_request *request, struct mux *mux, struct error *err)
{
	cleanup_with(child_close) struct child child = { request, STREAMS_CLOSED, -1, -1 };
	struct frame frame;
	int heard, status = 0;

	if (start(&child, mux, err) < 0)
		return -1;
	while ((heard = mux_carry(mux, child.pidfd, &frame, err)) > 0) {
		struct winsize size = { (uint16_t)(frame.value >> 16), (uint16_t)frame.value };

		if (frame.type == FRAME_SIGNAL)
			process_signal(child.pidfd, (int)frame.value);
		else if (frame.type == FRAME_RESIZE)
			ioctl(child.master, TIOCSWINSZ, &size);
	}
	if (heard < 0)
		return -1;
	TEMP_FAILURE_RETRY(waitpid(child.pid, &status, 0));
	child.pid = 0;
	mux_send_rest(mux);
	mux_put(mux, FRAME_EXIT, (uint32_t)process_exit_code(status), span_of(""));
	return 0;
}

static int serve(struct mux *mux, struct error *err)
{
	auto_gateway_request struct gateway_request request = { 0 };
	auto_mirror struct mirror mirror = { 0 };
	auto_message struct message message = { 0 };
	struct frame frame;

	if (mux_receive(mux, &frame, err) < 0)
		return -1;
	buffer_add_span(&message.body, frame.bytes);
	gateway_request_get(&message, &request);
	if (frame.type != FRAME_REQUEST || message.malformed || request.argv.count == 0)
		return fail(err, ERR_UNAVAILABLE,
			    "the request is malformed; use one version of Cordon on both");
	if (mirror_fill(&mirror, &request, mux, err) < 0 || run(&request, mux, err) < 0)
		return -1;
	return mirror_send_back(&mirror, &request.transfers, mux, err);
}

int gateway_serve(void)
{
	auto_mux struct mux mux;
	struct error err;

	/* A pipe is this process's alone. A socket may be its input too, and needs no flag. */
	if (fcntl(STDOUT_FILENO, F_GETPIPE_SZ) > 0)
		fd_set_nonblocking(STDOUT_FILENO);
	mux_init(&mux, STDIN_FILENO, STDOUT_FILENO);
	fd_write_all(STDOUT_FILENO, span_of(GREETING));

	int result = serve(&mux, &err);
	mux_put(&mux, result < 0 ? FRAME_ERROR : FRAME_DONE, 0,
		span_of(result < 0 ? err.text : ""));
	return mux_flush(&mux, &err) < 0 || result < 0 ? EXIT_CORDON_FAILED : 0;
}

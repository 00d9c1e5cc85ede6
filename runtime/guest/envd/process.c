#include "runtime/guest/envd/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/guest/envd/audience.h"
#include "runtime/guest/envd/launch.h"
#include "runtime/guest/envd/rendezvous.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"

#define KIND "process"

enum {
	PIECE_BYTES = 64 * 1024,
	INPUT_MAX = 16 << 20, /* that waits for a process which does not read */
	LINGER_MS = 100,      /* for the output of what it has left in the background */
};

enum { OUTPUT, ERRORS, INPUT, EXITS, CALLS, WATCHED };

struct parent {
	pid_t pid;
	int status;
	uint64_t exited_at; /* or 0 */
	bool has_terminal, closes_input;
	int fds[WATCHED];
	struct buffer input;
	json_t *description;
	struct audience audience;
};

static int resize(const struct parent *parent, const json_t *request)
{
	const json_t *size = json_object_get(json_object_get(request, "pty"), "size");

	return ioctl(parent->fds[OUTPUT], TIOCSWINSZ,
		     &(struct winsize){ (unsigned short)json_number(size, "rows"),
					(unsigned short)json_number(size, "cols") });
}

static int open_terminal(struct parent *parent, const json_t *request, struct launching *launching)
{
	int master = parent->fds[OUTPUT] = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);

	if (master < 0 || unlockpt(master) < 0 || resize(parent, request) < 0 ||
	    !(launching->terminal = ptsname(master)))
		return -1;
	return parent->fds[INPUT] = fcntl(master, F_DUPFD_CLOEXEC, 0);
}

static int open_pipes(struct parent *parent, const json_t *request, struct launching *launching)
{
	static const int roles[] = { INPUT, OUTPUT, ERRORS };

	for (int i = json_is_false(json_object_get(request, "stdin")), ends[2]; i < 3; i++) {
		if (pipe2(ends, O_CLOEXEC) < 0)
			return -1;
		launching->fds[i] = ends[i != STDIN_FILENO];
		fd_set_nonblocking(parent->fds[roles[i]] = ends[i == STDIN_FILENO]);
	}
	return 0;
}

static int start(struct parent *parent, const json_t *request, struct error *err)
{
	json_t *config = json_object_get(request, "process");
	struct launching launching = { .folder = json_text(config, "cwd"),
				       json_object_get(config, "envs"),
				       { -1, -1, -1, -1 } };
	sigset_t exits;

	sigemptyset(&exits);
	sigaddset(&exits, SIGCHLD);
	sigprocmask(SIG_BLOCK, &exits, NULL);
	strings_add(&launching.argv, json_text(config, "cmd"));
	json_to_strings(json_object_get(config, "args"), &launching.argv);
	parent->has_terminal = json_is_object(json_object_get(request, "pty"));

	int result = (parent->fds[EXITS] = signalfd(-1, &exits, SFD_NONBLOCK | SFD_CLOEXEC)) < 0 ||
				     (parent->has_terminal ? open_terminal : open_pipes)(
					     parent, request, &launching) < 0 ?
			     fail(err, errno, "cannot make the process's streams") :
			     launch_program(&launching, &parent->pid, err);
	for (int i = 0; i < LAUNCH_FDS; i++)
		close_fd(&launching.fds[i]);
	strings_free(&launching.argv);
	if (result < 0)
		return -1;

	auto_free char *id = xformat("%d", parent->pid);
	parent->fds[CALLS] = rendezvous_listen(KIND, id, SOCK_SEQPACKET);
	parent->description = must(json_pack("{s:i, s:O}", "pid", parent->pid, "config", config));
	json_put_text(parent->description, "tag", json_text(request, "tag"));
	return 0;
}

static int admit(struct parent *parent, const struct call *call, int *fd, struct error *err)
{
	return audience_add(&parent->audience, call, fd,
			    must(json_pack("{s:{s:i}}", "start", "pid", parent->pid)), err);
}

static int take_input(struct parent *parent, const json_t *input, struct error *err)
{
	auto_buffer struct buffer bytes = { 0 };

	if (parent->fds[INPUT] < 0 || parent->closes_input)
		return fail(err, ERR_INVALID,
			    "the input of process %d is closed; start it with stdin on",
			    parent->pid);
	if (!text_from_base64(
		    &bytes,
		    span_of(json_text(input, json_object_get(input, "pty") ? "pty" : "stdin"))))
		return fail(err, ERR_INVALID, "the input is not base64; encode it");
	if (buffer_length(&parent->input) > INPUT_MAX)
		return fail(err, ERR_LIMIT,
			    "process %d has not read 16 MiB of its input; wait for that",
			    parent->pid);
	buffer_move(&parent->input, &bytes);
	return 0;
}

static int send_signal(const struct parent *parent, const json_t *which, struct error *err)
{
	const char *name = json_is_string(which) ? json_string_value(which) : "";
	bool kills = strcmp(name, "SIGNAL_SIGKILL") == 0 || json_integer_value(which) == SIGKILL;

	if (!kills && strcmp(name, "SIGNAL_SIGTERM") != 0 && json_integer_value(which) != SIGTERM)
		return fail(err, ERR_INVALID,
			    "'%.40s' is not a signal here; use SIGNAL_SIGTERM or SIGNAL_SIGKILL",
			    name);
	kill(-parent->pid, kills ? SIGKILL : SIGTERM);
	return 0;
}

static int obey(struct parent *parent, const struct call *call, struct error *err)
{
	const char *method = strrchr(call->path, '/') ? strrchr(call->path, '/') + 1 : "";

	if (strcmp(method, "SendInput") == 0)
		return take_input(parent, json_object_get(call->body, "input"), err);
	if (strcmp(method, "SendSignal") == 0)
		return send_signal(parent, json_object_get(call->body, "signal"), err);
	if (strcmp(method, "Update") == 0 && parent->has_terminal)
		return resize(parent, call->body) < 0 ?
			       fail(err, errno, "cannot resize the terminal") :
			       0;
	if (strcmp(method, "CloseStdin") == 0 && !parent->has_terminal) {
		parent->closes_input = true;
		return 0;
	}
	return fail(err, ERR_INVALID, "%.40s is not for process %d, which has %s terminal", method,
		    parent->pid, parent->has_terminal ? "a" : "no");
}

static void take_call(struct parent *parent)
{
	auto_call struct call call = { .result = must(json_object()) };
	auto_fd int fd = rendezvous_take(parent->fds[CALLS], parent->description, &call);
	struct error err;

	if (fd < 0)
		return;

	int result = call_form_of(call.path) == FORM_STREAM ? admit(parent, &call, &fd, &err) :
							      obey(parent, &call, &err);
	if (fd >= 0)
		reply_send(&call, fd, result < 0 ? &err : NULL);
}

/* Returns how much it has passed on. */
static size_t pass_output(struct parent *parent, int which)
{
	auto_buffer struct buffer piece = { 0 }, encoded = { 0 };
	ssize_t got = buffer_read(&piece, parent->fds[which], PIECE_BYTES);

	if (got == 0 || (got < 0 && errno != EAGAIN))
		close_fd(&parent->fds[which]);
	if (got <= 0)
		return 0;
	text_base64(&encoded, buffer_span(&piece));
	audience_tell(&parent->audience, must(json_pack("{s:{s:s}}", "data",
							parent->has_terminal ? "pty" :
							which == OUTPUT      ? "stdout" :
									       "stderr",
							buffer_text(&encoded))));
	return (size_t)got;
}

static void pass_input(struct parent *parent)
{
	struct span waiting = buffer_span(&parent->input);
	ssize_t written =
		waiting.length > 0 ? write(parent->fds[INPUT], waiting.data, waiting.length) : 0;
	bool is_broken = written < 0 && errno != EAGAIN;

	buffer_consume(&parent->input, is_broken   ? waiting.length :
				       written > 0 ? (size_t)written :
						     0);
	if (is_broken || (parent->closes_input && buffer_length(&parent->input) == 0))
		close_fd(&parent->fds[INPUT]);
}

static void take_exit(struct parent *parent)
{
	struct signalfd_siginfo ignored;

	if (read(parent->fds[EXITS], &ignored, sizeof(ignored)) > 0 &&
	    waitpid(parent->pid, &parent->status, WNOHANG) == parent->pid) {
		parent->exited_at = clock_milliseconds();
		close_fd(&parent->fds[CALLS]);
		close_fd(&parent->fds[EXITS]);
	}
}

static void step(struct parent *parent, int timeout_ms)
{
	bool has_room = audience_has_room(&parent->audience);
	struct pollfd watched[WATCHED];

	for (int i = 0; i < WATCHED; i++)
		watched[i] = (struct pollfd){
			i == INPUT ? (buffer_length(&parent->input) > 0 ? parent->fds[i] : -1) :
			i <= ERRORS && !has_room ? -1 :
						   parent->fds[i],
			i == INPUT ? POLLOUT : POLLIN
		};
	audience_poll(&parent->audience, watched, WATCHED, timeout_ms);
	for (int i = OUTPUT; i <= ERRORS; i++)
		if (watched[i].revents)
			pass_output(parent, i);
	if (watched[CALLS].revents)
		take_call(parent);
	if (watched[EXITS].revents)
		take_exit(parent);
	pass_input(parent);
}

static bool has_outputs(const struct parent *parent)
{
	return parent->fds[OUTPUT] >= 0 || parent->fds[ERRORS] >= 0;
}

static void report_end(struct parent *parent)
{
	int status = parent->status;
	auto_free char *words = WIFEXITED(status) ?
					xformat("exit status %d", WEXITSTATUS(status)) :
					xformat("signal: %s", sigdescr_np(WTERMSIG(status)));

	for (int i = OUTPUT; i <= ERRORS;
	     i++) /* what its pipes hold, however slow the clients are */
		for (size_t total = 0, got = 1;
		     parent->fds[i] >= 0 && got > 0 && total < CALL_PIPE_BYTES; total += got)
			got = pass_output(parent, i);
	audience_tell(&parent->audience,
		      must(json_pack("{s:{s:i, s:b, s:s, s:s*}}", "end", "exitCode",
				     WIFEXITED(status) ? WEXITSTATUS(status) : -1, "exited",
				     WIFEXITED(status), "status", words, "error",
				     status == 0 ? NULL : words)));
	audience_end(&parent->audience, NULL);
	while (parent->audience.count > 0)
		step(parent, -1);
}

int process_start(struct call *call, struct error *err)
{
	struct parent parent = { .fds = { [0 ... WATCHED - 1] = -1 }, .audience.wrapper = "event" };

	if (start(&parent, call->body, err) < 0)
		return -1;
	admit(&parent, call, &(int){ STDOUT_FILENO }, err);
	while (!parent.exited_at ||
	       (has_outputs(&parent) && clock_milliseconds() < parent.exited_at + LINGER_MS))
		step(&parent, parent.exited_at ? LINGER_MS : -1);
	report_end(&parent);
	call->exit_code = process_exit_code(parent.status);

	/* What it has left in the background must not die of a closed pipe. */
	if (has_outputs(&parent) && fork() == 0)
		while (has_outputs(&parent))
			step(&parent, -1);
	json_decref(parent.description);
	buffer_free(&parent.input);
	return 0;
}

static json_t *describe_all(void)
{
	auto_dir DIR *proc = dir_open(AT_FDCWD, "/proc");
	json_t *all = must(json_array());

	for (pid_t pid; proc && (pid = process_next(proc));) {
		auto_free char *id = xformat("%d", pid);

		json_array_append_new(all, rendezvous_ask(KIND, id));
	}
	return all;
}

int process_list(struct call *call, struct error *err)
{
	call->result = must(json_pack("{s:o}", "processes", describe_all()));
	return 0;
}

int process_pass_on(struct call *call, struct error *err)
{
	const json_t *selector = json_object_get(call->body, "process"), *one;
	const char *tag = json_text(selector, "tag");
	json_auto_t *all = *tag ? describe_all() : NULL;
	size_t index;

	json_array_foreach(all, index, one)
		if (strcmp(json_text(one, "tag"), tag) == 0)
			selector = one;

	auto_free char *id = xformat("%u", (unsigned)json_number(selector, "pid"));
	if (!rendezvous_hand_over(call, KIND, id))
		return fail(err, ERR_NOT_FOUND,
			    "no process %.100s that the SDK started is running; list them",
			    *tag ? tag : id);
	return 0;
}

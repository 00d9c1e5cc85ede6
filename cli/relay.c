#include "cli/relay.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/signals.h"
#include "runtime/lib/base/terminal.h"

enum { STREAMS = 3 };

struct relay {
	struct session *session;
	bool has_terminal;
	struct streams streams;
	struct pump pumps[STREAMS];
	struct terminal terminal;
	sigset_t saved_mask;
	int signals;
	bool interrupted;
};

static void set_up_pumps(struct relay *relay, const struct relay_options *options)
{
	for (int i = 0; i < STREAMS; i++) {
		struct pump *pump = &relay->pumps[i];
		int inner = relay->streams.fds[i];

		if (inner >= 0)
			fd_set_nonblocking(inner);
		if (i == STDIN_FILENO)
			pump_init(pump, i, inner);
		else
			pump_init(pump, inner, options->captures ? -1 : i);
		pump->inner = inner;
		if (i != STDIN_FILENO && options->captures)
			pump->capture = &options->captures[i - 1];
		else if (i != STDIN_FILENO && !options->raw && isatty(i))
			pump->filter = xcalloc(1, sizeof(*pump->filter));
	}
}

static void pass_signal(struct relay *relay)
{
	struct signalfd_siginfo info;

	if (read(relay->signals, &info, sizeof(info)) != sizeof(info))
		return;

	int signal = (int)info.ssi_signo;
	relay->interrupted |= signal == SIGINT && info.ssi_code == SI_KERNEL;
	if (signal != SIGWINCH && signal != SIGCONT) {
		exec_signal(relay->session, signal,
			    signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT);
	} else if (relay->has_terminal) {
		struct winsize size = terminal_size();

		ioctl(relay->streams.fds[STDOUT_FILENO], TIOCSWINSZ, &size);
		if (signal == SIGCONT)
			terminal_make_raw(&relay->terminal);
	}
}

/* Closing the inner end is what tells the command: as an end of input, or as SIGPIPE. */
static void end_stream(struct relay *relay, int stream)
{
	int *inner = &relay->streams.fds[stream];

	/* A terminal has no end but a key. The first may only finish a line. */
	if (relay->has_terminal && stream == STDIN_FILENO && write(*inner, "\4\4", 2) < 0)
		errno = 0;
	/*
	 * Closing a terminal's master would hang up a command that has merely closed its streams.
	 */
	if (!relay->has_terminal || stream != STDOUT_FILENO || relay->pumps[stream].failure)
		close_fd(inner);
}

static void carry_until_exit(struct relay *relay)
{
	for (;;) {
		struct pollfd watched[STREAMS + 2] = {
			[STREAMS] = { .fd = relay->signals, .events = POLLIN },
			[STREAMS + 1] = { .fd = exec_end_descriptor(relay->session),
					  .events = POLLIN },
		};

		for (int i = 0; i < STREAMS; i++)
			watched[i] = pump_interest(&relay->pumps[i]);
		if (poll(watched, COUNT(watched), -1) < 0)
			continue;
		if (watched[STREAMS + 1].revents)
			return;
		if (watched[STREAMS].revents)
			pass_signal(relay);
		for (int i = 0; i < STREAMS; i++) {
			if (!watched[i].revents)
				continue;
			pump_step(&relay->pumps[i]);
			if (relay->pumps[i].done)
				end_stream(relay, i);
		}
	}
}

/* Returns the errno value of a write that lost output. A reader that left wanted no more. */
static int drain_outputs(struct relay *relay)
{
	int lost = 0;

	close_fd(&relay->streams.fds[STDIN_FILENO]);
	for (int i = STDOUT_FILENO; i < STREAMS; i++) {
		struct pump *pump = &relay->pumps[i];

		pump_drain(pump);
		if (pump->failure)
			close_fd(&relay->streams.fds[i]);
		if (pump->failure && pump->failure != EPIPE && pump->failure != ECONNRESET)
			lost = pump->failure;
	}
	exec_leave_outputs(relay->session, &relay->streams);
	return lost;
}

static void release_signals(struct relay *relay)
{
	sigprocmask(SIG_SETMASK, &relay->saved_mask, NULL);
	close_fd(&relay->signals);
}

int relay_run(struct session *session, const struct exec_request *request,
	      const struct relay_options *options, struct exec_result *result, struct error *err)
{
	struct relay relay = { session, request->spawn.terminal, STREAMS_CLOSED };

	if (exec_start(session, request, &relay.streams, err) < 0) {
		streams_close(&relay.streams);
		return -1;
	}
	relay.signals = signals_catch(&relay.saved_mask);
	set_up_pumps(&relay, options);
	if (relay.has_terminal)
		terminal_make_raw(&relay.terminal);
	carry_until_exit(&relay);

	/*
	 * A stalled reader must not make this process unkillable, nor a signal leave the terminal
	 * raw.
	 */
	int waited = exec_wait(session, result, err);
	result->interrupted = relay.interrupted;
	if (!relay.terminal.raw)
		release_signals(&relay);

	int lost = drain_outputs(&relay);
	terminal_restore(&relay.terminal);
	release_signals(&relay);
	streams_close(&relay.streams);
	for (int i = 0; i < STREAMS; i++)
		pump_free(&relay.pumps[i]);
	if (waited == 0 && lost != 0)
		return fail(err, lost, "cannot write the command's output");
	return waited;
}

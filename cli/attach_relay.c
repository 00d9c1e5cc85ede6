#include "cli/attach_relay.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/escapes.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/signals.h"
#include "runtime/lib/base/terminal.h"
#include "runtime/lib/base/terminal_modes.h"

enum {
	KEYS_MAX = 1 << 20, /* that wait for a job which does not read */
	REDRAW_MS = 50,     /* for the job to see the wrong size */
	SUSPEND_MS = 500,   /* for it to have answered Ctrl-Z */
};

struct relay {
	struct session *session;
	struct job *job;
	const struct attachment *attachment;
	const struct attach_options *options;
	struct terminal terminal;
	bool has_screen; /* the output is a terminal */
	struct escapes filter;
	struct terminal_modes modes;
	uint64_t position;          /* in the job's output */
	struct buffer keys, output; /* that are yet to be written */
	uint64_t resize_at;         /* when to put the true size back, or 0 */
	uint64_t continue_at;       /* when to undo a Ctrl-Z, or 0 */
	bool has_input, has_ended, has_left;
	int signal;
};

/* A program redraws its screen only if the size has really changed, so for that it does twice. */
static void resize(struct relay *relay, bool redraws)
{
	struct winsize size = terminal_size(), before;

	relay->resize_at = 0;
	if (!relay->has_screen || ioctl(relay->attachment->terminal, TIOCGWINSZ, &before) < 0)
		return;
	if (redraws && size.ws_col > 1 && size.ws_col == before.ws_col) {
		size.ws_col--;
		relay->resize_at = clock_milliseconds() + REDRAW_MS;
	}
	ioctl(relay->attachment->terminal, TIOCSWINSZ, &size);
}

/* What is played back is always filtered: its clipboard and its questions are out of date. */
static void show(struct relay *relay, struct span bytes, bool is_replay)
{
	size_t before = buffer_length(&relay->output);

	relay->filter.is_replay = is_replay;
	if (is_replay || (relay->has_screen && !relay->options->raw))
		escapes_filter(&relay->filter, bytes, &relay->output);
	else
		buffer_add_span(&relay->output, bytes);
	terminal_modes_follow(&relay->modes, span_after(buffer_span(&relay->output), before), NULL);
}

static void take_output(struct relay *relay)
{
	const struct attachment *attachment = relay->attachment;
	auto_buffer struct buffer news = { 0 };
	uint64_t missed = job_read(relay->job, &news);

	if (missed > 0 && relay->has_screen && relay->position == 0)
		show(relay, buffer_span(&attachment->modes), true);
	if (missed > 0)
		resize(relay, true);
	relay->position += missed;

	size_t old = attachment->live_from - smaller(relay->position, attachment->live_from);
	show(relay, span_first(buffer_span(&news), old), true);
	show(relay, span_after(buffer_span(&news), old), false);
	relay->position += buffer_length(&news);
}

/* The scrollback takes the screen for its own, so what is there now is scrolled away first. */
static void begin(struct relay *relay)
{
	bool is_rejoining = relay->attachment->live_from > 0 && relay->attachment->terminal >= 0;

	for (int row = 0; is_rejoining && relay->has_screen && row < terminal_size().ws_row; row++)
		buffer_add_byte(&relay->output, '\n');
	if (buffer_length(&relay->output) > 0)
		buffer_add_text(&relay->output, "\033[H");
	take_output(relay);
	if (relay->resize_at == 0)
		resize(relay, is_rejoining);
}

/* Where the key starts in `keys`, or their length. A program may have asked for longer spellings.
 */
static size_t find_key(struct span keys, char key)
{
	enum { CTRL = 5, CAPS_LOCK = 64, ALL_LOCKS = 192 };
	size_t first = span_find(keys, (struct span){ &(char){ (char)(key & 0x1f) }, 1 });

	for (int modifiers = CTRL; modifiers <= CTRL + ALL_LOCKS; modifiers += CAPS_LOCK) {
		auto_free char *kitty = xformat("\033[%d;%du", key, modifiers),
			       *xterm = xformat("\033[27;%d;%d~", modifiers, key);

		first = smaller(first, smaller(span_find(keys, span_of(kitty)),
					       span_find(keys, span_of(xterm))));
	}
	return first;
}

static void read_keys(struct relay *relay)
{
	char bytes[PIPE_BUF];
	ssize_t got = read(STDIN_FILENO, bytes, sizeof(bytes));

	if (got <= 0) {
		relay->has_input = got < 0 && (errno == EAGAIN || errno == EINTR);
		relay->has_left |= !relay->has_input && relay->terminal.raw;
		return;
	}

	struct span keys = { bytes, (size_t)got };
	size_t count = relay->terminal.raw && relay->options->detach_key ?
			       find_key(keys, relay->options->detach_key) :
			       keys.length;
	buffer_add_span(&relay->keys, span_first(keys, count));
	relay->has_left |= count < keys.length;
	if (find_key(keys, 'z') < count)
		relay->continue_at = clock_milliseconds() + SUSPEND_MS;
}

/*
 * A job has no shell above it to say "fg", so one that suspends itself would wait for ever. What a
 * shell within the job has suspended is in another process group, and stays as it is.
 */
static void continue_job(struct relay *relay)
{
	struct error ignored; /* it has ended, which the news will tell */

	relay->continue_at = 0;
	job_signal(relay->session, relay->job, SIGCONT, &ignored);
}

/* Returns false if the descriptor takes no more, for good. */
static bool write_some(int fd, struct buffer *pending)
{
	struct span bytes = span_first(buffer_span(pending), PIPE_BUF);
	ssize_t written = bytes.length > 0 ? write(fd, bytes.data, bytes.length) : 0;
	bool is_open = written >= 0 || errno == EAGAIN || errno == EINTR;

	buffer_consume(pending, !is_open    ? buffer_length(pending) :
				written > 0 ? (size_t)written :
					      0);
	return is_open;
}

static void take_signal(struct relay *relay, int signals)
{
	struct signalfd_siginfo info;

	if (read(signals, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGCONT)
		terminal_make_raw(&relay->terminal);
	if (info.ssi_signo == SIGCONT || info.ssi_signo == SIGWINCH) {
		resize(relay, false);
	} else {
		relay->signal = (int)info.ssi_signo;
		relay->has_left = true;
	}
}

static void step(struct relay *relay, int signals)
{
	enum { SIGNALS, KEYS_IN, KEYS_OUT, NEWS, SCREEN };
	const struct attachment *attachment = relay->attachment;
	bool is_behind = buffer_length(&relay->output) > 0;
	size_t keys = buffer_length(&relay->keys);
	struct pollfd watched[] = {
		[SIGNALS] = { signals, POLLIN },
		[KEYS_IN] = { relay->has_input && keys < KEYS_MAX ? STDIN_FILENO : -1, POLLIN },
		[KEYS_OUT] = { keys > 0 ? attachment->terminal : -1, POLLOUT },
		[NEWS] = { is_behind ? -1 : attachment->news, POLLIN },
		[SCREEN] = { STDOUT_FILENO, is_behind ? POLLOUT : 0 },
	};

	poll(watched, COUNT(watched), relay->resize_at || relay->continue_at ? REDRAW_MS : -1);
	if (relay->continue_at && clock_milliseconds() >= relay->continue_at)
		continue_job(relay);
	if (relay->resize_at && clock_milliseconds() >= relay->resize_at)
		resize(relay, false);
	if (watched[SIGNALS].revents)
		take_signal(relay, signals);
	if (watched[KEYS_IN].revents)
		read_keys(relay);
	write_some(attachment->terminal, &relay->keys);
	if (watched[NEWS].revents) {
		relay->has_ended = !job_take_news(relay->job, attachment);
		take_output(relay);
	}
	if (watched[SCREEN].revents)
		relay->has_left |= watched[SCREEN].revents != POLLOUT ||
				   !write_some(STDOUT_FILENO, &relay->output);
}

/* A screen that has stalled is not waited for. */
static void restore_screen(struct relay *relay)
{
	auto_buffer struct buffer ending = { 0 };

	if (relay->has_left) /* ends a sequence that was cut, then resets colours and margins */
		buffer_add_text(&ending, "\030\033[m\0337\033[r\0338");
	terminal_modes_leave(&relay->modes, &ending);
	if (relay->has_left)
		buffer_add_text(&ending, "\r\n\033[J");
	if (relay->has_screen && poll(&(struct pollfd){ STDOUT_FILENO, POLLOUT }, 1, 1000) > 0)
		write_some(STDOUT_FILENO, &ending);
}

int attach_relay(struct session *session, struct job *job, const struct attachment *attachment,
		 const struct attach_options *options)
{
	struct relay relay = { session,
			       job,
			       attachment,
			       options,
			       .has_screen = isatty(STDOUT_FILENO),
			       .has_input = attachment->terminal >= 0,
			       .has_ended = attachment->news < 0 };
	sigset_t saved_mask;
	auto_fd int signals = signals_catch(&saved_mask);

	terminal_make_raw(&relay.terminal);
	begin(&relay);
	while (!relay.has_left && (!relay.has_ended || buffer_length(&relay.output) > 0))
		step(&relay, signals);
	if (relay.resize_at)
		resize(&relay, false);
	if (relay.continue_at)
		continue_job(&relay);
	restore_screen(&relay);
	terminal_restore(&relay.terminal);
	sigprocmask(SIG_SETMASK, &saved_mask, NULL);
	buffer_free(&relay.keys);
	buffer_free(&relay.output);
	return relay.signal;
}

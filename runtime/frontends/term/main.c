/*
 * cordon-term: the screen of "cordon term". A sandbox chooses when its requests come and go, so a
 * key must never answer one that the user has not had time to see. An answer names the id that is
 * on the screen, and counts only once that has stood there, with no key pressed, for SETTLE_MS.
 */
#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "runtime/api/internal/handle.h"
#include "runtime/api/live.h"
#include "runtime/frontends/term/screen.h"
#include "runtime/frontends/term/view.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/fd.h"

enum { REFRESH_MS = 250, SETTLE_MS = 750, NOTICE_MS = 8000 };

struct term {
	struct session *session;
	struct board board;
	struct view view;
	uint64_t unsettled_at, noticed_at;
};

static volatile sig_atomic_t ending_signal;

static void on_signal(int signal)
{
	ending_signal = signal;
}

static void pick(char **choice, const json_t *items, size_t index, const char *key)
{
	const json_t *item = json_array_get(items, index);

	free(*choice);
	*choice = item ? xstrdup(json_text(item, key)) : NULL;
}

static void unsettle(struct term *term)
{
	term->view.takes_answer = false;
	term->unsettled_at = 0;
}

static void show_request(struct term *term, size_t index)
{
	pick(&term->view.request, term->board.waiting, index, "id");
	unsettle(term);
}

static void answer(struct term *term, int key)
{
	struct view *view = &term->view;

	if (!view->request)
		return;
	if (!view->takes_answer)
		error_set(&view->notice, 0,
			  "not answered: read the request, and press the key again");
	else if (live_decide(term->session, view->request, key != 'n', key == 'a', &view->notice) ==
		 0)
		error_set(&view->notice, 0, "%s %s%s", key == 'n' ? "rejected" : "approved",
			  view->request, key == 'a' ? ", and added a rule" : "");
	close_fd(&term->session->keeper);
	term->noticed_at = clock_milliseconds();
	unsettle(term);
}

/* One step past either end picks none. */
static void step_sandbox(struct term *term, bool forward)
{
	const json_t *sandboxes = term->board.sandboxes;
	size_t stops = json_array_size(sandboxes) + 1,
	       now = view_find(sandboxes, "name", term->view.sandbox);

	pick(&term->view.sandbox, sandboxes, (now + (forward ? 1 : stops - 1)) % stops, "name");
}

static void obey(struct term *term, int key)
{
	const json_t *waiting = term->board.waiting;

	if (key == 'y' || key == 'a' || key == 'n')
		answer(term, key);
	else if (key == '\t' && json_array_size(waiting) > 1)
		show_request(term, (view_find(waiting, "id", term->view.request) + 1) %
					   json_array_size(waiting));
	else if (key == KEY_DOWN || key == 'j' || key == KEY_UP || key == 'k')
		step_sandbox(term, key == KEY_DOWN || key == 'j');
	else if (key == 'd')
		term->view.denied_only = !term->view.denied_only;
	else if (key == ('L' & 0x1f))
		clearok(curscr, true);
}

/* The request that is shown stays for as long as it waits, whatever else arrives. */
static int gather(struct term *term, struct error *err)
{
	const struct board *board = &term->board;
	struct view *view = &term->view;

	if (board_refresh(&term->board, term->session, err) < 0)
		return -1;
	if (view_find(board->waiting, "id", view->request) == json_array_size(board->waiting))
		show_request(term, 0);
	pick(&view->sandbox, board->sandboxes, view_find(board->sandboxes, "name", view->sandbox),
	     "name");
	if (clock_milliseconds() - term->noticed_at > NOTICE_MS)
		*view->notice.text = '\0';
	return 0;
}

static bool terminal_is_gone(void)
{
	return poll(&(struct pollfd){ .fd = STDIN_FILENO }, 1, 0) > 0;
}

static int watch(struct term *term, struct error *err)
{
	for (uint64_t due = 0; !ending_signal && !terminal_is_gone();) {
		if (clock_milliseconds() >= due) {
			if (gather(term, err) < 0)
				return -1;
			due = clock_milliseconds() + REFRESH_MS;
		}
		if (!view_draw(&term->view, &term->board))
			unsettle(term);

		/* Time counts from the end of a quiet wait, so keys typed ahead are read first. */
		int key = paint_await_key(REFRESH_MS);
		uint64_t now = clock_milliseconds();
		if (key == 'q')
			break;
		if (key != ERR)
			obey(term, key);
		else if (term->unsettled_at == 0)
			term->unsettled_at = now - REFRESH_MS;
		else
			term->view.takes_answer = now - term->unsettled_at >= SETTLE_MS;
	}
	return 0;
}

static void restore_terminal(const char *why)
{
	paint_end();
}

int main(void)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	struct term term = { session_new(NULL) };
	auto_buffer struct buffer message = { 0 };
	struct error err;

	/* A second signal ends it even while a keeper does not answer. */
	for (size_t i = 0; i < COUNT(endings); i++)
		sigaction(endings[i],
			  &(struct sigaction){ .sa_handler = on_signal,
					       .sa_flags = SA_RESTART | (int)SA_RESETHAND },
			  NULL);
	environment_use(environ);
	fd_raise_limit();
	before_starving(restore_terminal);

	int result = paint_begin(&err) < 0 ? -1 : watch(&term, &err);
	paint_end();
	board_free(&term.board);
	session_free(&term.session);
	free(term.view.request);
	free(term.view.sandbox);
	if (result == 0)
		return ending_signal ? 128 + ending_signal : 0;
	text_escape(&message, span_of(err.text));
	fprintf(stderr, "cordon: %s\n", buffer_text(&message));
	return 1;
}

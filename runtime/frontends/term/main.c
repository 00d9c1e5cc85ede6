/*
 * cordon-term: the screen of "cordon term". A sandbox chooses when its requests come and go, so a
 * key must never answer one that the user has not had time to see. An answer names the id that is
 * on the screen, and counts only once that has stood there, with no key pressed, for SETTLE_MS.
 */
#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "runtime/api/approvals.h"
#include "runtime/frontends/term/screen.h"
#include "runtime/frontends/term/view.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/protocol.h"

enum { REFRESH_MS = 250, SETTLE_MS = 750, NOTICE_MS = 8000 };

struct term {
	struct session *session;
	struct model model;
	struct view view;
	uint64_t unsettled_at, noticed_at;
};

static volatile sig_atomic_t ending_signal;

static void on_signal(int signal)
{
	ending_signal = signal;
}

static void pick_sandbox(struct term *term, size_t index)
{
	const struct model *model = &term->model;

	free(take_pointer(&term->view.sandbox));
	if (index < model->sandboxes.count)
		term->view.sandbox = xstrdup(model->sandboxes.items[index].summary.name);
}

static void unsettle(struct term *term)
{
	term->view.takes_answer = false;
	term->unsettled_at = 0;
}

static void show_request(struct term *term, size_t index)
{
	free(take_pointer(&term->view.request));
	if (index < term->model.waiting.count)
		term->view.request = xstrdup(term->model.waiting.items[index].id);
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
	else if (approvals_answer(term->session, view->request, key != 'n', key == 'a',
				  &view->notice) == 0)
		error_set(&view->notice, 0, "%s %s%s", key == 'n' ? "rejected" : "approved",
			  view->request, key == 'a' ? ", and added a rule" : "");
	session_disconnect(term->session);
	term->noticed_at = clock_milliseconds();
	unsettle(term);
}

/* An arrow that steps past either end of the sandboxes picks none. */
static void handle_key(struct term *term, int key)
{
	const struct model *model = &term->model;
	size_t stops = model->sandboxes.count + 1,
	       picked = model_find_sandbox(model, term->view.sandbox);

	if (key == 'y' || key == 'a' || key == 'n')
		answer(term, key);
	else if (key == '\t' && model->waiting.count > 1)
		show_request(term, (model_find_request(model, term->view.request) + 1) %
					   model->waiting.count);
	else if (key == KEY_DOWN || key == 'j')
		pick_sandbox(term, (picked + 1) % stops);
	else if (key == KEY_UP || key == 'k')
		pick_sandbox(term, (picked + stops - 1) % stops);
	else if (key == 'd')
		term->view.denied_only = !term->view.denied_only;
	else if (key == ('L' & 0x1f))
		clearok(curscr, true);
}

/* The request that is shown stays for as long as it waits, whatever else arrives. */
static int gather(struct term *term, struct error *err)
{
	const struct model *model = &term->model;
	struct view *view = &term->view;

	if (model_refresh(&term->model, term->session, err) < 0)
		return -1;
	if (model_find_request(model, view->request) == model->waiting.count)
		show_request(term, 0);
	pick_sandbox(term, model_find_sandbox(model, view->sandbox));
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
		if (!view_draw(&term->view, &term->model))
			unsettle(term);

		/* Time counts from the end of a quiet wait, so keys typed ahead are read first. */
		int key = screen_await_key(REFRESH_MS);
		uint64_t now = clock_milliseconds();
		if (key == 'q')
			break;
		if (key != ERR)
			handle_key(term, key);
		else if (term->unsettled_at == 0)
			term->unsettled_at = now - REFRESH_MS;
		else
			term->view.takes_answer = now - term->unsettled_at >= SETTLE_MS;
	}
	return 0;
}

static void restore_terminal(const char *why)
{
	screen_end();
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
	before_ending(restore_terminal);

	int result = screen_begin(&err) < 0 ? -1 : watch(&term, &err);
	screen_end();
	model_free(&term.model);
	session_free(&term.session);
	free(term.view.request);
	free(term.view.sandbox);
	if (result == 0)
		return ending_signal ? 128 + ending_signal : 0;
	text_escape(&message, span_of(err.text));
	fprintf(stderr, "cordon: %s\n", buffer_text(&message));
	return is_shortage(err.code) ? EXIT_CORDON_FAILED : 1;
}

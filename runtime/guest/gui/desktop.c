/* The desktop's actions. client/action_tables.c describes them. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wctype.h>

#include "runtime/guest/gui/picture.h"
#include "runtime/guest/gui/subprocess.h"
#include "runtime/guest/gui/task.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/gui_programs.h"

#define DISPLAY ":0"
#define SCREEN_FOLDER "/tmp/.cordon-screen"
#define SCREEN_FILE SCREEN_FOLDER "/Xvfb_screen0"

enum {
	SCREEN_FILE_MAX = 64 << 20,
	WINDOW_PATIENCE_MS = 10 * 1000,
	LOOK_MS = 50,
	TYPED_AT_ONCE = 32,
};

static struct subprocess server = { .pidfd = -1 };
static int server_news = -1; /* open until it has said that it is ready */

static int start_server(struct error *err)
{
	auto_free char *screen = xformat("%dx%dx24", SCREEN_WIDTH, SCREEN_HEIGHT);
	const char *const argv[] = { "Xvfb",   DISPLAY,       "-screen",    "0", screen,
				     "-fbdir", SCREEN_FOLDER, "-displayfd", "3", "-nolisten",
				     "tcp",    "-noreset",    "-s",         "0", NULL };
	int ends[2];

	subprocess_finish(&server);
	close_fd(&server_news);
	if (path_make_folders(SCREEN_FOLDER, 0700) < 0 || setenv("DISPLAY", DISPLAY, 1) < 0 ||
	    setenv("XAPPLRESDIR", X_DEFAULTS_INSIDE, 0) < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, errno, "cannot prepare " SCREEN_FOLDER " for Xvfb");

	auto_fd int theirs = ends[1];
	server_news = ends[0];
	if (subprocess_start(&server, argv, (int[SUBPROCESS_FDS]){ [3] = theirs }, true, err) < 0)
		return err->code == ENOENT ? needs_explain(argv[0], err) : -1;
	return 0;
}

static int prepare(const struct order *order, struct error *err)
{
	if (subprocess_ends_within(&server, 0) && start_server(err) < 0)
		return -1;
	for (char byte = 0; server_news >= 0;) {
		if (order_check(order, "Xvfb to start", err) < 0)
			return -1;
		if (poll(&(struct pollfd){ server_news, POLLIN }, 1, LOOK_MS) <= 0)
			continue;
		if (read(server_news, &byte, 1) != 1) {
			subprocess_finish(&server);
			return fail(err, 0,
				    "Xvfb could not start on " DISPLAY
				    "; 'cordon job output' shows why");
		}
		if (byte == '\n')
			close_fd(&server_news);
	}
	return 0;
}

/* Returns its exit code. It may outlast the order a little: killed, it could leave a key down. */
static int run_xdotool(const struct order *order, const char *const *argv, struct buffer *output,
		       struct error *err)
{
	auto_fd int file = memfd_create("xdotool", MFD_CLOEXEC);
	struct subprocess child;

	if (file < 0)
		return fail(err, errno, "cannot keep xdotool's output");
	if (order_check(order, "xdotool", err) < 0)
		return -1;
	if (subprocess_start(&child, argv, (int[SUBPROCESS_FDS]){ 0, file, file }, true, err) < 0)
		return err->code == ENOENT ? needs_explain(argv[0], err) : -1;

	bool ended = subprocess_ends_within(&child, order_time_left(order)) ||
		     subprocess_ends_within(&child, PILOT_GRACE_MS / 2);
	int code = subprocess_finish(&child);
	if (!ended)
		return fail(err, 0,
			    "timed out waiting for the display; end the program that holds it");
	if (lseek(file, 0, SEEK_SET) < 0 || fd_read_all(file, PILOT_TEXT_MAX, output) < 0)
		return fail(err, errno, "cannot read xdotool's output");
	return code;
}

/* It passes over a key that it does not know with a remark, so any remark is a failure. */
static int send_input(const struct order *order, const char *const *argv, struct error *err)
{
	auto_buffer struct buffer remarks = { 0 };
	int code = run_xdotool(order, argv, &remarks, err);

	if (code < 0 || (code == 0 && buffer_length(&remarks) == 0))
		return code;

	const char *remark = buffer_text(&remarks);
	return fail(err, 0, "xdotool says: %.*s", (int)strcspn(remark, "\n"), remark);
}

#define XDOTOOL(...) ((const char *const[]){ "xdotool", __VA_ARGS__, NULL })

static int find_windows(const struct order *order, struct strings *ids, struct error *err)
{
	auto_buffer struct buffer found = { 0 };
	uint64_t number;

	if (run_xdotool(order, XDOTOOL("search", "--onlyvisible", "--maxdepth", "1", "--name", "."),
			&found, err) < 0)
		return -1;
	for (struct span rest = buffer_span(&found), id; span_next(&rest, "\n", &id);)
		if (span_to_number(id, UINT32_MAX, &number))
			strings_adopt(ids, span_dup(id));
	return 0;
}

/* One that has just closed is passed over. */
static int yield_window(const struct order *order, const char *id, struct error *err)
{
	auto_buffer struct buffer facts = { 0 }, line = { 0 };
	int code = run_xdotool(order, XDOTOOL("getwindowgeometry", id, "getwindowname", id), &facts,
			       err);
	struct span rest = buffer_span(&facts), words[9] = { 0 };

	/* Window ID  Position: X,Y (screen: 0)  Geometry: WxH  TITLE */
	for (size_t i = 0; code == 0 && i < 8; i++)
		code = !span_next(&rest, " \n", &words[i]);
	if (code != 0)
		return code < 0 ? -1 : 0;
	span_next(&rest, "\n", &words[8]);
	buffer_printf(&line, "window: %.*s at %.*s ", SPAN_ARGS(words[7]), SPAN_ARGS(words[3]));
	text_escape(&line, words[8]);
	order_yield(order, buffer_span(&line));
	return 0;
}

/* Returns how many there are that `known` lacks. */
static int yield_windows(const struct order *order, const struct strings *known, struct error *err)
{
	auto_strings struct strings ids = { 0 };
	int count = 0;

	if (find_windows(order, &ids, err) < 0)
		return -1;
	for (size_t i = 0; i < ids.count; i++) {
		if (strings_contain(known, ids.items[i]))
			continue;
		if (yield_window(order, ids.items[i], err) < 0)
			return -1;
		count++;
	}
	return count;
}

static int describe(const struct order *order, struct error *err)
{
	buffer_printf(order->result, "display: " DISPLAY "\nsize: %dx%d\n", SCREEN_WIDTH,
		      SCREEN_HEIGHT);
	return yield_windows(order, &(struct strings){ 0 }, err) < 0 ? -1 : 0;
}

static int await_window(const struct order *order, struct subprocess *child,
			const struct strings *known, struct error *err)
{
	struct order patience = order_within(
		order, smaller(WINDOW_PATIENCE_MS, (size_t)order_time_left(order) / 2));

	while (order_time_left(&patience) > 0) {
		bool ended = subprocess_ends_within(child, LOOK_MS);
		int code = ended ? subprocess_finish(child) : 0;

		if (code != 0)
			return fail(err, 0,
				    "'%s' ended with %d; 'cordon job output' shows its words",
				    order->words[0], code);

		int shown = yield_windows(order, known, err);
		if (shown != 0)
			return shown < 0 ? -1 : 0;
		if (ended)
			break;
	}
	buffer_add_text(order->result, "window: none yet\n");
	return 0;
}

static int launch(const struct order *order, struct error *err)
{
	bool by_shell = !order->words[1] && strchr(order->words[0], ' ');
	const char *const shell[] = { "/bin/sh", "-c", order->words[0], NULL };
	auto_strings struct strings known = { 0 };
	struct subprocess child;

	if (find_windows(order, &known, err) < 0)
		return -1;
	if (subprocess_start(&child, by_shell ? shell : (const char *const *)order->words,
			     (int[SUBPROCESS_FDS]){ 0 }, false, err) < 0)
		return fail_advising(err, "name a program that is installed");
	buffer_printf(order->result, "pid: %d\n", child.pid);

	int result = await_window(order, &child, &known, err);
	close_fd(&child.pidfd);
	return result;
}

static int use_button(const struct order *order, const char *button, const char *times,
		      struct error *err)
{
	const char *x = order->words[0], *y = order->words[1];
	uint64_t number;

	if (!span_to_number(span_of(x), SCREEN_WIDTH - 1, &number) ||
	    !span_to_number(span_of(y), SCREEN_HEIGHT - 1, &number))
		return fail(err, 0, "%s,%s is off the screen; it runs from 0,0 to %d,%d", x, y,
			    SCREEN_WIDTH - 1, SCREEN_HEIGHT - 1);
	return send_input(
		order,
		XDOTOOL("mousemove", x, y, "click", "--repeat", times, "--delay", "20", button),
		err);
}

static int click(const struct order *order, struct error *err)
{
	return use_button(order, "1", "1", err);
}

static int double_click(const struct order *order, struct error *err)
{
	return use_button(order, "1", "2", err);
}

static int right_click(const struct order *order, struct error *err)
{
	return use_button(order, "3", "1", err);
}

static int scroll_up(const struct order *order, struct error *err)
{
	return use_button(order, "4", "5", err);
}

static int scroll_down(const struct order *order, struct error *err)
{
	return use_button(order, "5", "5", err);
}

/*
 * For a character that the keyboard lacks, xdotool borrows a key, and has to hold it until the
 * window has looked up what it now means. That key has a capital only with Shift.
 */
static int type_foreign(const struct order *order, uint32_t character, struct error *err)
{
	static locale_t unicode;

	if (!unicode)
		unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

	bool is_capital = unicode && iswupper_l(character, unicode);
	auto_free char *key = xformat("%sU%04X", is_capital ? "shift+" : "", character);
	return send_input(order, XDOTOOL("key", "--delay", "200", key), err);
}

/* In pieces, so that it stops soon after the order does. */
static int type(const struct order *order, struct error *err)
{
	for (struct span rest = span_of(order->words[0]); rest.length > 0;) {
		uint32_t character;
		size_t length = utf8_decode(rest, &character);

		if (length == 0)
			return fail(err, 0, "the text is not UTF-8; convert it");
		while (character < 0x80 && length < smaller(rest.length, TYPED_AT_ONCE) &&
		       isascii(rest.data[length]))
			length++;

		auto_free char *piece = span_dup(span_first(rest, length));
		if ((character < 0x80 ? send_input(order, XDOTOOL("type", "--", piece), err) :
					type_foreign(order, character, err)) < 0)
			return -1;
		rest = span_after(rest, length);
	}
	return 0;
}

static int press(const struct order *order, struct error *err)
{
	static const char *const spelled[][2] = { { "Enter", "Return" },
						  { "Backspace", "BackSpace" } };
	const char *key = order->words[0];

	for (size_t i = 0; i < COUNT(spelled); i++)
		if (strcmp(key, spelled[i][0]) == 0)
			key = spelled[i][1];

	/* The + keeps a key such as "exec" from being taken for xdotool's next command. */
	auto_free char *chord = xformat("+%s", key);
	if (*key && send_input(order, XDOTOOL("key", chord), err) == 0)
		return 0;
	if (!*key)
		error_set(err, 0, "the key is empty");
	return err->code ? -1 : fail_advising(err, "write it like Return, Page_Down or ctrl+l");
}

static int screenshot(const struct order *order, struct error *err)
{
	auto_buffer struct buffer screen = { 0 };

	if (file_read(AT_FDCWD, SCREEN_FILE, SCREEN_FILE_MAX, &screen) < 0)
		error_set(err, errno, "cannot read it");
	else if (picture_from_xwd(buffer_span(&screen), order->result, err) == 0)
		return 0;
	error_place(err, SCREEN_FILE);
	return fail_advising(err, "end the desktop's job with 'cordon job signal', and try again");
}

static const struct maneuver maneuvers[] = {
	{ "start", 0, describe },
	{ "launch", 1, launch },
	{ "click", 2, click },
	{ "double_click", 2, double_click },
	{ "right_click", 2, right_click },
	{ "scroll_up", 2, scroll_up },
	{ "scroll_down", 2, scroll_down },
	{ "type", 1, type },
	{ "key", 1, press },
	{ "screenshot", 0, screenshot },
	{ 0 },
};

const struct device desktop_device = { "desktop", maneuvers, prepare };

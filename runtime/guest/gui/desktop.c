/* The desktop's actions. runtime/api/action_tables.c describes them. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wctype.h>

#include "runtime/guest/gui/gui.h"
#include "runtime/guest/gui/picture.h"
#include "runtime/guest/gui/subprocess.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/gui_programs.h"

#define DISPLAY ":0"
#define SCREEN_FOLDER "/tmp/.cordon-screen"
#define SCREEN_FILE SCREEN_FOLDER "/Xvfb_screen0"

enum {
	SCREEN_FILE_MAX = 64 << 20,
	WINDOW_WAIT_MS = 10 * 1000,
	POLL_MS = 50,
	TYPED_AT_ONCE = 32,
};

static struct subprocess server = { .pidfd = -1 };
static int ready_pipe = -1; /* open until it has said that it is ready */

static int start_server(struct error *err)
{
	auto_free char *screen = xformat("%dx%dx24", SCREEN_WIDTH, SCREEN_HEIGHT);
	const char *const argv[] = { "Xvfb",   DISPLAY,       "-screen",    "0", screen,
				     "-fbdir", SCREEN_FOLDER, "-displayfd", "3", "-nolisten",
				     "tcp",    "-noreset",    "-s",         "0", NULL };
	int ends[2];

	subprocess_finish(&server);
	close_fd(&ready_pipe);
	if (path_make_folders(SCREEN_FOLDER, 0700) < 0 || setenv("DISPLAY", DISPLAY, 1) < 0 ||
	    setenv("XAPPLRESDIR", X_DEFAULTS_INSIDE, 0) < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, errno, "cannot prepare " SCREEN_FOLDER " for Xvfb");

	auto_fd int theirs = ends[1];
	ready_pipe = ends[0];
	if (subprocess_start(&server, argv, (int[SUBPROCESS_FDS]){ [3] = theirs }, true, err) < 0)
		return err->code == ENOENT ? gui_program_missing(argv[0], err) : -1;
	return 0;
}

static int prepare(const struct gui_request *request, struct error *err)
{
	if (subprocess_ends_within(&server, 0) && start_server(err) < 0)
		return -1;
	for (char byte = 0; ready_pipe >= 0;) {
		if (request_check(request, "Xvfb to start", err) < 0)
			return -1;
		if (poll(&(struct pollfd){ ready_pipe, POLLIN }, 1, POLL_MS) <= 0)
			continue;
		if (read(ready_pipe, &byte, 1) != 1) {
			subprocess_finish(&server);
			return fail(err, ERR_UNAVAILABLE,
				    "Xvfb could not start on " DISPLAY
				    "; 'cordon job output' shows why");
		}
		if (byte == '\n')
			close_fd(&ready_pipe);
	}
	return 0;
}

/* Returns its exit code. It may outlast the request a little: killed, it could leave a key down. */
static int run_xdotool(const struct gui_request *request, const char *const *argv,
		       struct buffer *output, struct error *err)
{
	auto_fd int file = memfd_create("xdotool", MFD_CLOEXEC);
	struct subprocess child;

	if (file < 0)
		return fail(err, errno, "cannot keep xdotool's output");
	if (request_check(request, "xdotool", err) < 0)
		return -1;
	if (subprocess_start(&child, argv, (int[SUBPROCESS_FDS]){ 0, file, file }, true, err) < 0)
		return err->code == ENOENT ? gui_program_missing(argv[0], err) : -1;

	bool ended = subprocess_ends_within(&child, request_time_left(request)) ||
		     subprocess_ends_within(&child, GUI_GRACE_MS / 2);
	int code = subprocess_finish(&child);
	if (!ended)
		return fail(err, ERR_UNAVAILABLE,
			    "timed out waiting for the display; end the program that holds it");
	if (lseek(file, 0, SEEK_SET) < 0 || fd_read_all(file, GUI_TEXT_MAX, output) < 0)
		return fail(err, errno, "cannot read xdotool's output");
	return code;
}

/* xdotool only prints a warning about a key that it does not know, so any output is a failure. */
static int send_input(const struct gui_request *request, const char *const *argv, struct error *err)
{
	auto_buffer struct buffer output = { 0 };
	int code = run_xdotool(request, argv, &output, err);

	if (code < 0 || (code == 0 && buffer_length(&output) == 0))
		return code;

	const char *text = buffer_text(&output);
	return fail(err, ERR_INVALID, "xdotool says: %.*s", (int)strcspn(text, "\n"), text);
}

#define XDOTOOL(...) ((const char *const[]){ "xdotool", __VA_ARGS__, NULL })

static int find_windows(const struct gui_request *request, struct strings *ids, struct error *err)
{
	auto_buffer struct buffer found = { 0 };
	uint64_t number;

	if (run_xdotool(request,
			XDOTOOL("search", "--onlyvisible", "--maxdepth", "1", "--name", "."),
			&found, err) < 0)
		return -1;
	for (struct span rest = buffer_span(&found), id; span_next(&rest, "\n", &id);)
		if (span_to_number(id, UINT32_MAX, &number))
			strings_adopt(ids, span_dup(id));
	return 0;
}

/* One that has just closed is passed over. */
static int print_window(const struct gui_request *request, const char *id, struct error *err)
{
	auto_buffer struct buffer output = { 0 }, line = { 0 };
	int code = run_xdotool(request, XDOTOOL("getwindowgeometry", id, "getwindowname", id),
			       &output, err);
	struct span rest = buffer_span(&output), words[9] = { 0 };

	/* Window ID  Position: X,Y (screen: 0)  Geometry: WxH  TITLE */
	for (size_t i = 0; code == 0 && i < 8; i++)
		code = !span_next(&rest, " \n", &words[i]);
	if (code != 0)
		return code < 0 ? -1 : 0;
	span_next(&rest, "\n", &words[8]);
	buffer_printf(&line, "window: %.*s at %.*s ", SPAN_ARGS(words[7]), SPAN_ARGS(words[3]));
	text_escape(&line, words[8]);
	request_print(request, buffer_span(&line));
	return 0;
}

/* Returns how many there are that `known` lacks. */
static int print_windows(const struct gui_request *request, const struct strings *known,
			 struct error *err)
{
	auto_strings struct strings ids = { 0 };
	int count = 0;

	if (find_windows(request, &ids, err) < 0)
		return -1;
	for (size_t i = 0; i < ids.count; i++) {
		if (strings_contain(known, ids.items[i]))
			continue;
		if (print_window(request, ids.items[i], err) < 0)
			return -1;
		count++;
	}
	return count;
}

static int describe(const struct gui_request *request, struct error *err)
{
	buffer_printf(request->result, "display: " DISPLAY "\nsize: %dx%d\n", SCREEN_WIDTH,
		      SCREEN_HEIGHT);
	return print_windows(request, &(struct strings){ 0 }, err) < 0 ? -1 : 0;
}

static int await_window(const struct gui_request *request, struct subprocess *child,
			const struct strings *known, struct error *err)
{
	struct gui_request limited = request_within(
		request, smaller(WINDOW_WAIT_MS, (size_t)request_time_left(request) / 2));

	while (request_time_left(&limited) > 0) {
		bool ended = subprocess_ends_within(child, POLL_MS);
		int code = ended ? subprocess_finish(child) : 0;

		if (code != 0)
			return fail(err, ERR_UNAVAILABLE,
				    "'%s' ended with %d; 'cordon job output' shows its words",
				    request->words[0], code);

		int shown = print_windows(request, known, err);
		if (shown != 0)
			return shown < 0 ? -1 : 0;
		if (ended)
			break;
	}
	buffer_add_text(request->result, "window: none yet\n");
	return 0;
}

static int launch(const struct gui_request *request, struct error *err)
{
	bool by_shell = !request->words[1] && strchr(request->words[0], ' ');
	const char *const shell[] = { "/bin/sh", "-c", request->words[0], NULL };
	auto_strings struct strings known = { 0 };
	struct subprocess child;

	if (find_windows(request, &known, err) < 0)
		return -1;
	if (subprocess_start(&child, by_shell ? shell : (const char *const *)request->words,
			     (int[SUBPROCESS_FDS]){ 0 }, false, err) < 0)
		return fail_advising(err, "name a program that is installed");
	buffer_printf(request->result, "pid: %d\n", child.pid);

	int result = await_window(request, &child, &known, err);
	close_fd(&child.pidfd);
	return result;
}

/* Its constants are the button's number in X, and how many times to press it. */
static int click(const struct gui_request *request, struct error *err)
{
	const char *x = request->words[0], *y = request->words[1];
	const char *button = request->constants[0], *times = request->constants[1];
	uint64_t number;

	if (!span_to_number(span_of(x), SCREEN_WIDTH - 1, &number) ||
	    !span_to_number(span_of(y), SCREEN_HEIGHT - 1, &number))
		return fail(err, ERR_INVALID, "%s,%s is off the screen; it runs from 0,0 to %d,%d",
			    x, y, SCREEN_WIDTH - 1, SCREEN_HEIGHT - 1);
	return send_input(
		request,
		XDOTOOL("mousemove", x, y, "click", "--repeat", times, "--delay", "20", button),
		err);
}

/*
 * For a character that the keyboard lacks, xdotool borrows a key, and has to hold it until the
 * window has looked up what it now means. That key has a capital only with Shift.
 */
static int type_foreign(const struct gui_request *request, uint32_t character, struct error *err)
{
	static locale_t unicode;

	if (!unicode)
		unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

	bool is_capital = unicode && iswupper_l(character, unicode);
	auto_free char *key = xformat("%sU%04X", is_capital ? "shift+" : "", character);
	return send_input(request, XDOTOOL("key", "--delay", "200", key), err);
}

/* In pieces, so that it stops soon after the request does. */
static int type(const struct gui_request *request, struct error *err)
{
	for (struct span rest = span_of(request->words[0]); rest.length > 0;) {
		uint32_t character;
		size_t length = utf8_decode(rest, &character);

		if (length == 0)
			return fail(err, ERR_INVALID, "the text is not UTF-8; convert it");
		while (character < 0x80 && length < smaller(rest.length, TYPED_AT_ONCE) &&
		       isascii(rest.data[length]))
			length++;

		auto_free char *piece = span_dup(span_first(rest, length));
		if ((character < 0x80 ? send_input(request, XDOTOOL("type", "--", piece), err) :
					type_foreign(request, character, err)) < 0)
			return -1;
		rest = span_after(rest, length);
	}
	return 0;
}

static int press(const struct gui_request *request, struct error *err)
{
	static const char *const aliases[][2] = { { "Enter", "Return" },
						  { "Backspace", "BackSpace" } };
	const char *key = request->words[0];

	for (size_t i = 0; i < COUNT(aliases); i++)
		if (strcmp(key, aliases[i][0]) == 0)
			key = aliases[i][1];

	/* The + keeps a key such as "exec" from being taken for xdotool's next command. */
	auto_free char *chord = xformat("+%s", key);
	if (*key && send_input(request, XDOTOOL("key", chord), err) == 0)
		return 0;
	if (!*key)
		error_set(err, ERR_INVALID, "the key is empty");
	return err->code ? -1 : fail_advising(err, "write it like Return, Page_Down or ctrl+l");
}

static int screenshot(const struct gui_request *request, struct error *err)
{
	auto_buffer struct buffer screen = { 0 };

	if (file_read(AT_FDCWD, SCREEN_FILE, SCREEN_FILE_MAX, &screen) < 0)
		error_set(err, errno, "cannot read it");
	else if (picture_from_xwd(buffer_span(&screen), request->result, err) == 0)
		return 0;
	error_place(err, SCREEN_FILE);
	return fail_advising(err, "end the desktop's job with 'cordon job signal', and try again");
}

static const struct handler handlers[] = {
	{ "start", 0, describe },
	{ "launch", 1, launch },
	{ "click", 2, click, { "1", "1" } },
	{ "double_click", 2, click, { "1", "2" } },
	{ "right_click", 2, click, { "3", "1" } },
	{ "scroll_up", 2, click, { "4", "5" } },
	{ "scroll_down", 2, click, { "5", "5" } },
	{ "type", 1, type },
	{ "key", 1, press },
	{ "screenshot", 0, screenshot },
	{ 0 },
};

const struct device desktop_device = { "desktop", handlers, prepare };

#include "runtime/frontends/term/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <locale.h>
#include <wchar.h>

#include "runtime/lib/base/text.h"

static SCREEN *screen;
static attr_t attributes[] = {
	[STYLE_DIM] = A_DIM,
	[STYLE_BAR] = A_REVERSE,
	[STYLE_BAD] = A_BOLD,
	[STYLE_URGENT] = A_BOLD,
};

static void add_colour(enum style style, short colour)
{
	init_pair((short)style, colour, -1);
	attributes[style] |= (attr_t)COLOR_PAIR(style);
}

int screen_begin(struct error *err)
{
	const char *no_colour = getenv("NO_COLOR"), *kind = getenv("TERM");

	setlocale(LC_CTYPE, "");
	screen = newterm(NULL, stdout, stdin);
	if (!screen || !tigetstr("cup")) {
		screen_end();
		return fail(err, ERR_UNAVAILABLE,
			    "cannot draw on a terminal of the type '%s'; try TERM=xterm",
			    kind ? kind : "");
	}
	cbreak();
	noecho();
	keypad(stdscr, true);
	set_escdelay(50);
	curs_set(0);
	if (!(no_colour && *no_colour) && start_color() == OK && use_default_colors() == OK) {
		add_colour(STYLE_GOOD, COLOR_GREEN);
		add_colour(STYLE_BAD, COLOR_RED);
		add_colour(STYLE_URGENT, COLOR_YELLOW);
	}
	return 0;
}

void screen_end(void)
{
	if (!screen)
		return;
	endwin();
	delscreen(take_pointer(&screen));
}

struct area screen_blank(void)
{
	erase();
	return (struct area){ 0, 0, LINES, COLS };
}

/* A character of no width could hide, or pile up on its neighbour. */
static void spell_out(struct buffer *out, const char *text)
{
	auto_buffer struct buffer safe = { 0 };
	uint32_t character;
	size_t length;

	text_escape(&safe, span_of(text));
	for (struct span rest = buffer_span(&safe);
	     rest.length > 0 && (length = utf8_decode(rest, &character)) > 0;
	     rest = span_after(rest, length)) {
		if (wcwidth((wchar_t)character) > 0)
			utf8_append(out, character);
		else
			buffer_printf(out, "\\u{%x}", character);
	}
}

int screen_print(struct area area, enum style style, const char *format, ...)
{
	auto_buffer struct buffer shown = { 0 };
	va_list arguments;
	int row = 0, column = 0;

	if (area.columns > COLS - area.column)
		area.columns = COLS - area.column;
	if (area.rows <= 0 || area.columns <= 0 || area.row + area.rows > LINES)
		return -1;
	va_start(arguments, format);
	auto_free char *text = xvformat(format, arguments);
	va_end(arguments);
	spell_out(&shown, text);
	attrset((int)attributes[style]);
	if (style == STYLE_BAR)
		mvhline(area.row, area.column, ' ' | A_REVERSE, area.columns);
	for (struct span rest = buffer_span(&shown); rest.length > 0;) {
		uint32_t character;

		rest = span_after(rest, utf8_decode(rest, &character));

		wchar_t wide = (wchar_t)character;
		if (column + wcwidth(wide) > area.columns) {
			column = 0;
			row++;
		}
		if (row == area.rows || wcwidth(wide) > area.columns) {
			mvaddch(area.row + area.rows - 1, area.column + area.columns - 1, '>');
			return -1;
		}
		mvaddnwstr(area.row + row, area.column + column, &wide, 1);
		column += wcwidth(wide);
	}
	return row + 1;
}

int screen_await_key(int milliseconds)
{
	refresh();
	timeout(milliseconds);
	return getch();
}

/* The only way that text reaches the screen. It is escaped, and stays in the cells it is given. */
#pragma once

#include "runtime/lib/base/memory.h"

enum style { STYLE_PLAIN, STYLE_DIM, STYLE_BAR, STYLE_GOOD, STYLE_BAD, STYLE_URGENT };

struct area {
	int row, column, rows, columns;
};

/* Takes the terminal, until screen_end. */
int screen_begin(struct error *err);
void screen_end(void);

/* Blanks what is to be shown next, and returns the whole of it. */
struct area screen_blank(void);

/* Wraps the text within the area. Returns the rows used, or -1 if it had to be cut and marked. */
int screen_print(struct area area, enum style style, const char *format, ...) printf_like(3, 4);

/* Shows it, and waits for a key. Returns a curses key code, or ERR if none came in time. */
int screen_await_key(int milliseconds);

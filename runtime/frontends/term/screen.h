/* The only way that text reaches the screen. It is escaped, and stays in the cells it is given. */
#pragma once

#include "runtime/lib/base/memory.h"

enum style { STYLE_PLAIN, STYLE_DIM, STYLE_BAR, STYLE_GOOD, STYLE_BAD, STYLE_URGENT };

struct area {
	int row, column, rows, columns;
};

/* Takes the terminal, until paint_end. */
int paint_begin(struct error *err);
void paint_end(void);

/* Blanks what is to be shown next, and returns the whole of it. */
struct area paint_blank(void);

/* Wraps the text within the area. Returns the rows used, or -1 if it had to be cut and marked. */
int paint(struct area area, enum style style, const char *format, ...) printf_like(3, 4);

/* Shows it, and waits for a key. Returns a curses key code, or ERR if none came in time. */
int paint_await_key(int milliseconds);

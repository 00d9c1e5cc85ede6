/* The user's terminal, while a command in a sandbox has one of its own. */
#pragma once

#include <stdbool.h>
#include <sys/ioctl.h>
#include <termios.h>

enum { TERMINAL_BYTES = 128 * 1024 }; /* more than a pty holds; it cannot be asked */

struct terminal {
	struct termios saved;
	bool raw;
};

/* Whether a person is typing to this process and reading its output. */
bool terminal_is_interactive(void);

/* Whether standard output and error are one file, so that their order has to be kept. */
bool terminal_outputs_are_one(void);

/* 80 by 24 if there is no terminal to ask. */
struct winsize terminal_size(void);

/*
 * Passes every key on as it is. Does nothing unless standard input is a terminal in the
 * foreground.
 */
void terminal_make_raw(struct terminal *terminal);
void terminal_restore(struct terminal *terminal);

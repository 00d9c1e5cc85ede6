/*
 * The modes that a program has switched its terminal to, such as the alternate screen, the mouse
 * and bracketed paste. A terminal that joins the program later has to be switched to them, and one
 * that leaves has to be switched back. The output may be hostile: only numbers are taken from it.
 */
#pragma once

#include "runtime/lib/base/buffer.h"

/* Zero is a terminal as it starts out. */
struct terminal_modes {
	uint32_t switched;  /* a bit for each row of the table in terminal_modes.c */
	uint64_t keyboard;  /* kitty's stack of flags, a byte each, with the top lowest */
	uint8_t other_keys; /* xterm's modifyOtherKeys */
	char held[48];      /* a sequence that is not whole yet */
	size_t length;
};

/*
 * Takes note of a program's output. Some programs wait until the terminal has said what it is, or
 * where its cursor is. Unless `answers` is NULL, it gets what a blank terminal would reply.
 */
void terminal_modes_follow(struct terminal_modes *modes, struct span output,
			   struct buffer *answers);

/* These add the sequences that switch a terminal to the modes, and back. */
void terminal_modes_enter(const struct terminal_modes *modes, struct buffer *out);
void terminal_modes_leave(const struct terminal_modes *modes, struct buffer *out);

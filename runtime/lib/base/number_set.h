/* A set of 16-bit numbers, such as ports, and its text: "1-21,23,25-79". */
#pragma once

#include "runtime/lib/base/buffer.h"

enum { NUMBER_SET_END = 1 << 16 };

struct number_set {
	uint64_t words[NUMBER_SET_END / 64];
};

void number_set_add(struct number_set *set, uint16_t number);

/* Adds what the text lists. What is no number or range in it is passed over. */
void number_set_read(struct number_set *set, struct span text);

/* Finds the first run that starts at *next or later, and moves *next past it. */
bool number_set_next_run(const struct number_set *set, unsigned *next, unsigned *ret_first);

/* Writes runs from *next on until `out` has `most` bytes. Returns how many numbers they hold. */
unsigned number_set_write(const struct number_set *set, unsigned *next, size_t most,
			  struct buffer *out);

/* Printing. Whatever may have come from a sandbox goes through here, and stays text. */
#pragma once

#include <stdio.h>

#include "runtime/lib/base/json.h"

enum { PROBLEMS_SHOWN_MAX = 100 };

/* "cordon: ..." on standard error. */
void output_message(const char *format, ...) printf_like(1, 2);

/* A line on standard output. */
void output_line(const char *format, ...) printf_like(1, 2);

/*
 * Text from a sandbox, for the user to judge: on a terminal no escape sequence in it takes effect.
 */
struct printer {
	FILE *to;
	struct buffer line; /* that is not whole yet */
};

int printer_take(void *argument, struct span piece);
void printer_finish(struct printer *printer);

/* Prints a policy's faults, and returns -1 with their count in *err. */
int output_problems(const struct strings *problems, struct error *err);

/* Both take the value. The second puts it in an object under `key`. */
void output_json(json_t *value);
void output_json_member(const char *key, json_t *value);

/* The words as a command line that a shell would read back. */
char *output_words(const struct strings *words) never_null;

/*
 * Prints objects as JSON under `key`, or as a table of the members in `columns`, separated by
 * spaces.
 */
void output_rows(const char *key, json_t *rows, const char *columns, bool json);

/* Columns as wide as their contents. The first row is the heading. */
struct table {
	size_t columns;
	struct strings cells;
};

void table_add(struct table *table, const char *format, ...) printf_like(2, 3);
struct table table_new(const char *headings); /* separated by spaces */

/* Frees the table too. */
void table_print(struct table *table);

/* The syntax of an INI file, with no knowledge of what its sections and keys mean. */
#pragma once

#include "runtime/lib/base/error.h"
#include "runtime/lib/base/span.h"

enum { POLICY_LINE_MAX = 8 * 1024 };

/* `line` counts from 1. Comments are gone from what the handlers get; quotes are not. */
struct line_handlers {
	void (*heading)(void *context, unsigned line, struct span text);
	void (*pair)(void *context, unsigned line, const char *key, struct span value);
	void (*fault)(void *context, unsigned line, const struct error *err);
};

void lines_read(struct span text, const struct line_handlers *handlers, void *context);

/* Refuses what is not UTF-8, and characters that cannot be seen. */
int lines_check(struct span line, struct error *err);

/* Removes one pair of quotes that encloses all of `value`. */
struct span lines_unquote(struct span value);

/* As span_next, but a separator between quotes does not end the field. */
bool lines_next_word(struct span *rest, const char *separators, struct span *word);

/* Turns code from Markdown into shell commands that run as much of it as can be run. */
#pragma once

#include "runtime/lib/base/buffer.h"

enum language { LANGUAGE_SHELL, LANGUAGE_PYTHON, LANGUAGE_JAVASCRIPT, LANGUAGES };

/* The language, other than a shell's, that a fence names. Otherwise it is LANGUAGE_SHELL. */
enum language example_language_named(struct span name);

/* Likewise, by a line of a block that names none. */
enum language example_language_of(struct span line);

/* Adds a block to the one command that runs them all, in one scope. `command` starts empty. */
void example_add_fragment(struct buffer *command, enum language language, struct span code);

/* Writes them so that no failure holds back what follows it. False if none could have. */
bool example_force(struct buffer *forced, struct span commands);

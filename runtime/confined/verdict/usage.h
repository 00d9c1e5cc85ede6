/* Makes up arguments for a script, from the usage message that it has printed. */
#pragma once

#include "runtime/lib/wire/inspection_facts.h"

enum { USAGE_ARGUMENTS_MAX = 32 };

/* A plausible value for an argument of that name. It needs no quoting in a shell. */
char *usage_make_up(struct span name) never_null;

/* Adds the arguments that the run has asked for. False if it printed no usage. */
bool usage_read(const struct run *run, struct strings *arguments);

/*
 * Refuses empty and ambiguous arguments, which in a script mostly come from an unset variable. It
 * runs before any command and before the gateway, so a refusal changes nothing on either machine.
 */
#pragma once

#include "cli/command.h"

/* Returns 0 or MISUSED. A DEST that several --upload share gets a final slash. */
int check_arguments(const struct subcommand *command, struct arguments *arguments,
		    struct error *err);

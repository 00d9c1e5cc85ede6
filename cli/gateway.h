/* -g: the same command on another machine. */
#pragma once

#include "cli/command.h"

/* True if *argv starts with -g URL. Steps past that, and puts it in $CORDON_GATEWAY. */
bool gateway_take_option(char ***argv);

/* NULL for this machine. */
const char *gateway_chosen(void);

/* In the place of command->run. It rewrites `arguments` as the far command has to have them. */
int gateway_run(const char *url, const struct subcommand *command, struct arguments *arguments,
		struct error *err);

/* The far machine's sandboxes. It never asks for a password. */
int gateway_list(const char *url, struct strings *names, struct error *err);

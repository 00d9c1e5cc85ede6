/* Finding a subcommand in the table of them, and printing the help from that table. */
#pragma once

#include "cli/command.h"

/* A row without a command is a heading, and an empty one ends the table. */
struct command_row {
	const struct subcommand *command;
	const char *also; /* the heading, or another name for the command */
};

extern const struct command_row command_table[];

/* Finds the command that *argv starts with, and steps past its words. NULL if there is none. */
const struct subcommand *command_find(const struct command_row *table, char ***argv,
				      struct error *err);

/* The commands in turn, and NULL after the last. *cursor starts as the table. */
const struct subcommand *command_next(const struct command_row **cursor);

/* Lists all commands, or those of a group such as "policy". False if there is no such group. */
bool command_print_overview(const struct command_row *table, const char *group);
void command_print_help(const struct subcommand *command);

/* Takes off a command's name what `words` start with. Returns how many of them that is. */
size_t command_match(struct span *name, char *const *words);

/* The INI files under profiles/, built into the program by the Makefile. */
#pragma once

struct builtin_file {
	const char *name; /* its path beneath profiles/, less ".ini"; NULL ends the list */
	const char *text;
};

#define RULE_SETS "rules/"

extern const struct builtin_file builtin_files[];

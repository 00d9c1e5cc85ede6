/* The paths that say something about a program that touches them. Pure. */
#pragma once

#include <stdbool.h>

#define HOOKS_FOLDER "/run/site" /* inside; see hooks/ */

enum meaning { MEANS_CREDENTIAL, MEANS_PERSISTENCE, MEANS_PROBE };

struct landmark {
	enum meaning meaning;
	const char *pattern; /* for fnmatch; it covers what is beneath it too. ~ is any home */
	const char *what;    /* NULL in an exception to a later row */
	const char *owners;  /* the programs and libraries whose own file it is; may be NULL */
};

/* The first of that meaning which covers a clean, absolute path, or NULL. */
const struct landmark *places_find(enum meaning meaning, const char *path);

/* Whether it is the system's and not the program's: read-only, or the kernel's. */
bool places_is_system(const char *path);

/* By its name alone. */
bool places_variable_is_sensitive(const char *name);

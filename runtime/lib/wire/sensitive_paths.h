/* Paths and variables that an inspection warns of. It goes by their names, and opens nothing. */
#pragma once

#include <stdbool.h>

#define HOOKS_FOLDER "/run/site" /* inside; see runtime/guest/hooks */

enum sensitive_kind { PATH_CREDENTIAL, PATH_PERSISTENCE, PATH_PROBE };

struct sensitive_path {
	enum sensitive_kind kind;
	const char *pattern; /* for fnmatch; it covers what is beneath it too. ~ is any home */
	const char *what;    /* NULL in an exception to a later row */
	const char *owners;  /* the programs and libraries whose own file it is; may be NULL */
};

/* The first of that kind which covers a clean, absolute path, or NULL. */
const struct sensitive_path *sensitive_path_find(enum sensitive_kind kind, const char *path);

/* Whether it is the system's and not the program's: read-only, or the kernel's. */
bool path_is_system(const char *path);

bool variable_is_sensitive(const char *name);

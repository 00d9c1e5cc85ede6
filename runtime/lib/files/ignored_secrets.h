/*
 * The files of a project that git ignores and whose names say that they hold secrets, such as .env.
 * No file is opened to tell. What lies within a folder of packages, such as node_modules, does
 * not count: there such names are test data.
 */
#pragma once

#include "runtime/lib/files/ignore_filter.h"

struct ignored_secrets {
	struct ignore_filter filter;
	struct strings
		user_files;   /* the ignore files that hold for all of the user's repositories */
	bool excludes;        /* they are left out, and not just noted */
	struct strings found; /* their paths */
	bool has_failed;
	struct error failure;
};

bool ignored_secrets_is_name(const char *path, bool is_folder);

/* `folder` is borrowed. Nothing is read until a name looks like a secret's. */
void ignored_secrets_open(struct ignored_secrets *secrets, const char *folder, bool excludes);

/* Notes `path`, which is from the folder, if it is one. Returns whether to leave it out. */
bool ignored_secrets_leave_out(struct ignored_secrets *secrets, const char *path, bool is_folder);

/* Call this afterwards. It fails if secrets are to be left out, and one could not be told. */
int ignored_secrets_check(const struct ignored_secrets *secrets, struct error *err);

/* One that is all zero may be closed too. */
void ignored_secrets_close(struct ignored_secrets *secrets);

/*
 * The paths that git's settings name for it to read or run. A sandbox may have written the files,
 * so git itself is not asked. Every value counts, even one that a later one overrides or whose
 * condition does not hold now.
 */
#pragma once

#include "runtime/lib/base/memory.h"

enum { GIT_FILES_MAX = 1000, GIT_PATHS_MAX = 10000 }; /* for one struct git_paths */

/* What the user's environment tells git. The keeper, which has none, is sent this. */
struct git_user {
	const char *home;        /* "" if there is none */
	struct strings prefixes; /* what %(prefix) may stand for */
	struct strings files;    /* the global and system settings, which need not exist */
};

void git_user_find(struct git_user *user);
void git_user_free(struct git_user *user);
#define auto_git_user cleanup_with(git_user_free)

/* None is resolved, and none need exist. A relative one starts where git runs. */
struct git_paths {
	struct strings files; /* of settings; absolute */
	struct strings hooks; /* folders */
	struct strings templates;
	struct strings programs; /* the words of commands that may be programs or scripts */
	struct strings ignores;  /* core.excludesFile */
	struct strings trees;    /* core.worktree, which starts at the repository */
};

/*
 * Adds what `file` and those that it includes name. What is not a readable, regular file names
 * nothing. The bytes read are taken from *budget, and it is an error to run out.
 */
int git_paths_read(struct git_paths *paths, const struct git_user *user, const char *file,
		   size_t *budget, struct error *err);

void git_paths_free(struct git_paths *paths);
#define auto_git_paths cleanup_with(git_paths_free)

/*
 * Where a checkout's repository is. In a linked worktree or a submodule, .git is a file that says
 * so. A sandbox may have written that file.
 */
#pragma once

#include "runtime/lib/base/buffer.h"

struct worktree {
	char *written;  /* the path in the .git file, or NULL if .git is no such file */
	char *own;      /* the folder of its HEAD and index */
	char *common;   /* the folder of its objects and branches; NULL if this is no checkout */
	bool is_linked; /* .git is a file, and leads to a repository */
	bool is_mutual; /* `own` names this worktree in turn, which the worktree cannot forge */
};

/* A folder that is no checkout is no error. */
int worktree_find(const char *folder, struct worktree *worktree, struct error *err);

/* The `common` of the repository whose real path is `own`, or NULL if that has gone. */
int worktree_find_common(const char *own, char **ret_common, struct error *err);

/* What follows `prefix` on the first line of a file such as .git, or NULL. */
char *worktree_parse_pointer(struct span file, const char *prefix);

/* The nearest folder at or above the real path `folder` that has a .git, or NULL. */
char *worktree_top(const char *folder);

void worktree_free(struct worktree *worktree);
#define auto_worktree cleanup_with(worktree_free)

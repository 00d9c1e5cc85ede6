/*
 * Where a checkout's repository is. In a linked worktree or a submodule, .git is a file that says
 * so. A sandbox may have written that file.
 */
#pragma once

#include "runtime/lib/base/memory.h"

struct worktree {
	char *written;  /* as the file has it */
	char *own;      /* the folder of its HEAD and index */
	char *common;   /* the folder of its objects and branches */
	bool is_mutual; /* `own` names this worktree in turn, which nothing within the worktree can
			   forge */
};

/* False unless the .git of `folder` is such a file. */
bool worktree_read(const char *folder, struct worktree *worktree);

/* The same for any checkout. Where .git is a folder, `written` is NULL. */
bool worktree_find(const char *folder, struct worktree *worktree);

/* The `common` of the repository whose real path is `own`, or NULL if that has gone. */
char *worktree_common(const char *own);

/* The nearest folder at or above the real path `folder` that has a .git, or NULL. */
char *worktree_top(const char *folder);

void worktree_free(struct worktree *worktree);
#define auto_worktree cleanup_with(worktree_free)

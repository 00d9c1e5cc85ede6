/* A git worktree or submodule: its .git is a file that says where its repository is. */
#pragma once

#include "runtime/base/memory.h"

struct worktree {
	char *written;  /* as the file has it */
	char *own;      /* the folder of its HEAD and index */
	char *common;   /* the folder of its objects and branches */
	bool is_mutual; /* `own` names this worktree in turn, which nothing within the worktree can
			   forge */
};

/* False unless `folder` is one. */
bool worktree_read(const char *folder, struct worktree *worktree);
void worktree_free(struct worktree *worktree);
#define auto_worktree cleanup_with(worktree_free)

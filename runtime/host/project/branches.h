/*
 * The host's branches, packed for a sandbox that pulls them. Only the host's repository is read.
 * What the sandbox says that it has is hostile text, of which nothing but ids reaches git.
 */
#pragma once

#include "runtime/lib/files/git.h"

struct branches {
	struct git git;
	char *checked_out;    /* the host's branch, or "" */
	struct buffer refs;   /* a line "ID refs/remotes/host/NAME" for each, and for HEAD */
	struct buffer wanted; /* their ids, a line each */
};

/* `folder` is the project's. The code is ENOENT if there is no git or no .git. */
int branches_read(struct branches *branches, const char *folder, struct error *err);

/*
 * Adds to `pack` what the branches need beyond the commits in `had`, which has a line for each.
 * Returns 1, or 0 and adds nothing if that is all of it.
 */
int branches_pack(const struct branches *branches, struct span had, struct buffer *pack,
		  struct error *err);

/* Whether the branch that is checked out has ever stood at that commit, as far as its reflog says.
 */
int branches_stood_at(const struct branches *branches, struct span id, struct error *err);

void branches_free(struct branches *branches);
#define auto_branches cleanup_with(branches_free)

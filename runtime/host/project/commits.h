/*
 * The commits in a workspace that the host's repository lacks. The workspace's repository is
 * hostile, so no git is run on it: its refs are read as text, and the host's git is asked whether
 * it knows the ids.
 */
#pragma once

#include "runtime/host/project/project.h"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64 };

/*
 * Every ref but those of remotes. What git keeps without a ref is given one: a detached HEAD is
 * refs/detached/HEAD, or refs/detached/worktrees/NAME/HEAD, and stash@{1} is refs/stash-1.
 */
struct tips {
	struct tip {
		const char *ref, *id;
	} * items;
	size_t count;
	bool has_reftable; /* the refs are in that form, which is not read */
	struct arena arena;
};

void tips_free(struct tips *tips);
#define auto_tips cleanup_with(tips_free)

/* The length of the id that `text` starts with, or 0. */
size_t commits_id_length(struct span text);

int commits_read_tips(int workspace, struct tips *tips, struct error *err);

/* Removes the tips that the host has. It fails, and removes none, without a repository or git. */
int commits_drop_known(const struct project *project, struct tips *tips, struct error *err);

/* Removes those that are tips of another workspace too. */
int commits_drop_shared(int workspace, struct tips *tips, struct error *err);

/*
 * The commits in a workspace that the host's repository lacks. The workspace's repository is
 * hostile, so no git is run on it: its refs are read as text, and the host's git is asked whether
 * it knows the ids.
 */
#pragma once

#include "runtime/host/project/project.h"
#include "runtime/lib/base/json.h"

/* An object from the names of the workspace's HEAD, branches, tags and stash to their ids. */
json_t *commits_read_tips(int workspace) never_null;

/*
 * Removes the tips that the host has. It fails, and removes none, if the host has no repository or
 * no git.
 */
int commits_drop_known(const struct project *project, json_t *tips, struct error *err);

/* Whether the refs are stored in a form that commits_read_tips cannot read. */
bool commits_are_opaque(int workspace);

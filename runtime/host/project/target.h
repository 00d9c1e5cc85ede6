/*
 * One path on the side of a project that gets the changes, which is the host's folder or, in a
 * pull, the workspace: comparing it with a version, and replacing it whole. No link is followed.
 * These return -1 and leave errno.
 */
#pragma once

#include "runtime/host/project/project.h"

/* Returns 1 if the target has that version at `path`, else 0. Only a shortage is a failure. */
int target_matches(const struct project *project, const char *path, const struct version *version);

/* The same for the thing called `name` in `parent`, on either side. */
int version_matches(const struct project *project, const char *path, const struct version *version,
		    int parent, const char *name, const struct stat *status);

/* A folder that is not empty fails with ENOTEMPTY. */
int target_remove(const struct project *project, const char *path);

/* `version` is packed. Missing folders above it are made. */
int target_put(const struct project *project, const char *path, const struct version *version);

/* Packs what is at `path` beneath `root`, be that nothing. It serves for either side. */
int version_pack(struct baseline *baseline, int root, const char *path,
		 struct version *ret_version);

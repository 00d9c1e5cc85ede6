/*
 * One path in the host's folder of a project: comparing it with a version, and replacing it whole.
 * No link is followed. These return -1 and leave errno.
 */
#pragma once

#include "runtime/host/project/project.h"

/* Returns 1 if the host has that version at `path`, else 0. Only a shortage is a failure. */
int host_matches(const struct project *project, const char *path, const struct version *version);

/* The same for the thing called `name` in `parent`, which may be the workspace's. */
int version_matches(const struct project *project, const char *path, const struct version *version,
		    int parent, const char *name, const struct stat *status);

/* A folder that is not empty fails with ENOTEMPTY. */
int host_remove(const struct project *project, const char *path);

/* `version` is packed. Missing folders above it are made. */
int host_put(const struct project *project, const char *path, const struct version *version);

/* Packs what is at `path` beneath `root`, be that nothing. It serves for the workspace too. */
int version_pack(struct baseline *baseline, int root, const char *path,
		 struct version *ret_version);

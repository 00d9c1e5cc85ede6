/* One path in the host's folder: looking at it, and replacing it whole. No link is followed. */
#pragma once

#include "runtime/host/project/project.h"

bool host_has(const struct project *project, const char *path, const struct version *version);

/* The rest leave errno. A folder that is not empty fails with ENOTEMPTY. */
int host_remove(const struct project *project, const char *path);

/* `version` is packed. Missing folders above it are made. */
int host_put(const struct project *project, const char *path, const struct version *version);

/* Packs what is at `path` beneath `root`, be that nothing. It serves for the workspace too. */
int version_pack(struct baseline *baseline, int root, const char *path,
		 struct version *ret_version);

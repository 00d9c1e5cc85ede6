/*
 * Work that reached the host by a fetch and a merge, of which the baseline knows nothing. The host
 * has built on the version in those commits, so a pull takes that one for what both sides agreed
 * on. Only the host's repository is asked.
 */
#pragma once

#include "runtime/host/project/project.h"

/*
 * Looks at `path` in the last commit of the sandbox's that the host has merged. If that is a file,
 * and a later version than *base, packs it as *base and returns 1. Else returns 0, or -1.
 */
int fetched_advance_base(struct project *project, const char *path, struct version *base,
			 struct error *err);

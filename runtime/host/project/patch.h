/*
 * A project's changes as a patch, written by the host's git. That is given the two versions of each
 * file as plain data, in an empty repository with no settings, and never sees the workspace.
 */
#pragma once

#include "runtime/host/project/changes.h"
#include "runtime/lib/base/program.h"

enum { PATCH_FILE_MAX = 256 << 20 };

/*
 * Returns 0 for what is in .git, for a folder, and for a file that is too large or has no original,
 * and else 1. Returns -1 and leaves errno if it cannot tell.
 */
int patch_can_hold(const struct project *project, const struct change *change);

/* `repository` is the path of an empty folder. The first fills it with the listed changes. */
int patch_prepare(const struct project *project, const struct changes *changes,
		  const char *repository, struct error *err);
int patch_print(const struct project *project, const char *repository, program_reader *take,
		void *context, struct error *err);

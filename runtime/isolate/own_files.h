/* Cordon's own files on the host, and whether a policy's write grants would put them at risk. */
#pragma once

#include "policy/policy.h"
#include "runtime/files/gitpaths.h"

/* All are absolute. Those that may be missing are then "". */
struct host_folders {
	const char *state;          /* with no links in it */
	const char *state_as_named; /* as the next command will look for it */
	const char *settings, *home;
	const char *program, *helpers; /* bin/cordon and libexec/cordon */
	const struct git_user *git;
};

/*
 * Yields where `path` leads, though it need not exist. Refuses a link on the way that a write grant
 * covers: a mask can be put on a folder, but nothing keeps a link from being replaced.
 */
int own_files_resolve(const struct entries *writable, const char *path, char **ret_real,
		      struct error *err);

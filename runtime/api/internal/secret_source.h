/*
 * The host's files on which a secret's source depends. Cordon reads or runs a source as the user,
 * so a sandbox that could change one could have any file sent to the secret's host, or run code.
 */
#pragma once

#include "runtime/api/session.h"

/*
 * Adds the real paths that the policy's sources read or run, and the links on the way to them. Of
 * a command, those are the words that name a path.
 */
void secret_sources_list(const struct policy *policy, struct strings *paths);

/* Whether a sandbox with this policy, which may be NULL, can change the real path. */
bool secret_path_is_writable(const struct policy *policy, const char *path);

/*
 * Refuses a source that the sandbox can write, by `policy` or by the one that it was `started`
 * with, which may be NULL. Warns of a source that it can read.
 */
int secret_sources_check(const struct session *session, const struct policy *policy,
			 const struct policy *started, struct error *err);

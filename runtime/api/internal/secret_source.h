/*
 * The host's files on which a secret's source depends. Cordon reads or runs a source as the user,
 * so a sandbox that could change one could have any file sent to the secret's host, or run code.
 */
#pragma once

#include "runtime/api/session.h"

/*
 * Adds the real paths that the policy's sources may read or run, and the links on the way to them.
 * For a command that is an estimate from its words, since nothing is run to find out.
 */
void secret_sources_list(const struct policy *policy, struct strings *paths);

/*
 * Refuses a source that the sandbox can write, by `policy` or by the one that it was `started`
 * with, and warns of one that it can read. If there is any source, *ret_search_path gets the PATH
 * to run it with. Both `started` and `ret_search_path` may be NULL.
 */
int secret_sources_check(const struct session *session, const struct policy *policy,
			 const struct policy *started, char **ret_search_path, struct error *err);

/* Gives the same warning for a source that a copy of the host's paths `uploads` takes in. */
void secret_sources_warn_of_uploads(const struct session *session, const struct policy *policy,
				    const struct strings *uploads, bool heeds_gitignore);

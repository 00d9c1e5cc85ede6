/*
 * Bringing a sandbox's commits into its project's repository. The workspace's repository is
 * hostile, so it is served from inside, and the host's git reads only a stream.
 */
#pragma once

#include "runtime/api/projects.h"

/*
 * Fetches the workspace's branches as cordon/NAME/..., and passes on what git says. It starts or
 * resumes the sandbox.
 */
int fetch_commits(struct session *session, const struct patch_reader *reader, struct error *err);

/*
 * Bringing a sandbox's commits into its project's repository. The workspace's repository is
 * hostile, so it is served from inside, and the host's git reads only a stream.
 */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/base/program.h"

/*
 * Fetches the workspace's branches as cordon/NAME/..., and passes on what git says. It starts or
 * resumes the sandbox.
 */
int fetch_commits(struct session *session, program_reader *take, void *context, struct error *err);

/*
 * The second half of a pull: the host's commits. The workspace's repository is hostile, so only the
 * sandbox's own git touches it. That is run by runtime/guest/pull.sh, and reads a stream.
 */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/wire/project_report.h"

/*
 * Fills in the report's `commits`, for the report's `project`. `unpulled` are the paths whose
 * changes on the host the workspace still lacks. It starts or resumes the sandbox.
 */
void pull_commits(struct session *session, const struct strings *unpulled,
		  struct project_report *report);

/* Bringing the host's edits and commits into a project's sandbox. */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/wire/project_report.h"

/*
 * The sandbox stands still while its files are written. With `force`, those that it has changed too
 * are saved and then replaced. If the project is a repository, the sandbox is then started or
 * resumed, to take the commits; the report says if that fails.
 */
int pull_project(struct session *session, const struct choosing *choosing, bool force,
		 struct project_report *report, struct error *err);

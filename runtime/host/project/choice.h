/* Which of a project's changes a command is about, and which of those apply holds back. */
#pragma once

#include "runtime/host/project/changes.h"

/*
 * Fills in each change from `hazard` on. A pull holds nothing back. A path that names nothing fails
 * with the code ESRCH.
 */
int choice_make(const struct project *project, const struct choosing *choosing,
		struct changes *changes, struct error *err);

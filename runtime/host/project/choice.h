/* Which changes are listed, and which of those are held back. */
#pragma once

#include "runtime/host/project/changes.h"

/*
 * Fills in each change from `hazard` on. A path that names nothing is an error, with the code
 * ESRCH.
 */
int choice_make(const struct project *project, const struct choosing *choosing,
		struct changes *changes, struct error *err);

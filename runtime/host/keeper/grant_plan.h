/* From a policy to the grants that carry it out, with those that keep its writable folders safe. */
#pragma once

#include "runtime/host/store/own_files.h"
#include "runtime/host/store/sandbox.h"
#include "runtime/lib/isolate/grants.h"

/* The current folder has to be the sandbox's own. */
int grant_plan(struct grants *grants, const struct policy *policy, const struct host_folders *host,
	       const struct sandbox_record *record, struct error *err);

/* From a policy to the grants that carry it out, with those that keep its writable folders safe. */
#pragma once

#include "runtime/host/store/own_files.h"
#include "runtime/lib/isolate/grants.h"

/* `record` is the sandbox's, and the current folder is the sandbox's own. */
int grant_plan(struct grants *grants, const struct policy *policy, const struct host_folders *host,
	       const json_t *record, struct error *err);

/* From a policy to the grants that carry it out, with those that keep its writable folders safe. */
#pragma once

#include "runtime/isolate/grants.h"
#include "runtime/isolate/own_files.h"

/* `record` is the sandbox's, and the current folder is the sandbox's own. */
int grant_plan(struct grants *grants, const struct policy *policy, const struct host_folders *host,
	       const json_t *record, struct error *err);

/*
 * The three-way merge of a text file that both sides have changed. The host's git does it. That is
 * given the versions as plain data, with no repository and no settings.
 */
#pragma once

#include "runtime/host/project/project.h"

/*
 * Packs the merge of `target` and `source`, which are packed, and returns 1. Returns 0 if there is
 * none: they change the same lines or `target` changes none, one is binary, large or no file,
 * `base` is not packed, or there is no git.
 */
int merge_versions(struct project *project, const struct version *base,
		   const struct version *target, const struct version *source,
		   struct version *ret_merged, struct error *err);

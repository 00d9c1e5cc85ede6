/* Puts real values in the place of placeholders, in a request that has been allowed. */
#pragma once

#include "policy/policy.h"
#include "runtime/confined/egress/mask.h"
#include "runtime/lib/http/flow.h"

/*
 * `values` maps names to values. Only secrets bound to `host` are touched. They are put in only if
 * the request is `secure`, and added to `mask` either way.
 */
void secrets_apply(const struct policy *policy, const json_t *values, const struct host *host,
		   bool secure, struct flow *request, struct mask *mask);

/* Reads from a request what rules are matched against, and rewrites the request to agree. */
#pragma once

#include "policy/decide.h"
#include "runtime/lib/http/flow.h"

int request_read_head(const struct policy *policy, struct flow *flow, struct request *request,
		      struct error *err);

/* A server may be chosen by Host alone, so that has to be the host that was checked. */
int request_check_authority(struct flow *flow, const struct destination *to, bool secure,
			    struct error *err);

/* The body is whole. `dialects` is what policy_dialects gave. */
void request_read_calls(struct flow *flow, struct request *request, unsigned dialects);

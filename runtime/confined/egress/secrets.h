/* Puts real values in the place of placeholders, in a request that has been allowed. */
#pragma once

#include "policy/policy.h"
#include "runtime/confined/egress/mask.h"
#include "runtime/lib/http/flow.h"

/* Only the secrets that are bound to `host` are touched, and put in only if it is `secure`. */
struct secrets {
	const struct policy *policy;
	const json_t *values; /* by name */
	const struct host *host;
	bool secure;
};

/* Whether the body has to be collected first: a secret may go into it, or sign it. */
bool secrets_need_body(const struct secrets *secrets, const struct flow *request);

/* Also adds the values to `mask`, whether or not they were put in. */
void secrets_apply(const struct secrets *secrets, struct flow *request, struct mask *mask);

/*
 * Signs the request, once nothing more of it will change. If a placeholder is about to leave, or
 * signing fails, returns -1 with a remedy. The request can be sent all the same.
 */
int secrets_finish(const struct secrets *secrets, struct flow *request, struct mask *mask,
		   struct error *err);

/*
 * AWS Signature Version 4. The client signs with a placeholder for a key, and egress signs the
 * allowed request anew with the real one, for the same date, region and service.
 */
#pragma once

#include "runtime/confined/egress/mask.h"
#include "runtime/lib/http/flow.h"

/* Whether the request is signed, and does not say what the hash of its body is. */
bool sigv4_needs_body(const struct flow *request);

/*
 * Leaves a request alone that has no such signature, or, given an `id`, is signed by another key.
 * The new signature is added to `mask`.
 */
int sigv4_sign(struct flow *request, const char *id, const char *key, struct mask *mask,
	       struct error *err);

/*
 * https://inference.local: a few model endpoints, sent on to the backend that the user chose, with
 * the user's key and model in place of whatever the workload gave.
 */
#pragma once

#include "policy/decide.h"
#include "runtime/confined/egress/mask.h"
#include "runtime/lib/http/flow.h"

#define INFERENCE_HOST "inference.local"

enum { INFERENCE_BODY_BYTES_MAX = 32 << 20 };

struct inference {
	struct policy *endpoints; /* what may be asked; NULL if there is no route */
	json_t *route;
	struct url backend;
	struct egress_section dialling; /* allows any address, as the user named the backend */
};

/* Takes `route`, which is NULL if there is none. */
void inference_configure(struct inference *inference, json_t *route);

/* Rewrites an allowed request, whose body is whole. */
int inference_apply(const struct inference *inference, struct flow *request, struct mask *mask,
		    struct error *err);

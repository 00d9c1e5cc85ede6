/* The one route by which every sandbox's https://inference.local leads to a provider's model. */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/wire/provider.h"

/* Fails with ERR_NOT_FOUND if there is none. */
int inference_get(struct session *session, struct inference_route *route, struct arena *arena,
		  struct error *err);

/* Running sandboxes follow at once. With a NULL provider, the route is removed. */
int inference_set(struct session *session, const char *provider, const char *model,
		  struct error *err);

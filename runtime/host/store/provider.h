/* Providers in providers/NAME.json, and the inference route, readable by their user alone. */
#pragma once

#include "runtime/host/store/store.h"
#include "runtime/lib/wire/provider.h"

/* The first and the third fail with ERR_NOT_FOUND if there is no such provider. */
int provider_read(const struct store *store, const char *name, struct provider *provider,
		  struct arena *arena, struct error *err);
int provider_write(const struct store *store, const struct provider *provider, struct error *err);
int provider_remove(const struct store *store, const char *name, struct error *err);
int provider_list(const struct store *store, struct strings *names, struct error *err);

/* Neither touches the route's `url`. Writing NULL removes the route. */
int inference_read(const struct store *store, struct inference_route *route, struct arena *arena,
		   struct error *err);
int inference_write(const struct store *store, const struct inference_route *route,
		    struct error *err);

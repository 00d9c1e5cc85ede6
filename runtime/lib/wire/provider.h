/* A provider is a secret that Cordon stores under a name, with the places where it may be sent. */
#pragma once

#include "runtime/lib/base/memory.h"

/* Its texts and lists lie in an arena. */
struct provider {
	const char *name, *type;
	struct strings variables, hosts, headers; /* as in a [secret] section */
	const char *url;                          /* of its model API, or "" */
	const char *value;                        /* NULL in whatever the API returns */
};

/* Where https://inference.local leads. */
struct inference_route {
	const char *provider, *model; /* "" if there is no route */
	const char *url;              /* the provider's */
};

/* Reads secrets from where the user keeps them, on the host, and seals them for a keeper. */
#pragma once

#include "runtime/api/internal/handle.h"
#include "runtime/api/providers.h"

enum { SECRET_BYTES_MAX = 16 * 1024 };

/* Refuses what could not go into a header. */
int secret_check(struct span value, struct error *err);

/* Whether its source names that provider, or is auto: and may use it for these hosts. */
bool secret_is_served_by(const struct secret_section *secret, const struct provider *provider);

/* Adds the names of all but those whose auto: finds nothing. It reads no value. */
int secrets_list_available(const struct store *store, const struct policy *policy,
			   struct strings *names, struct error *err);

/*
 * Each adds one vault to the message, and the first also the names in it. For a running sandbox,
 * `started` is as for secret_sources_check and `held` names the secrets that it has; else both are
 * NULL.
 */
int secrets_put(const struct session *session, const struct policy *policy,
		const struct policy *started, const struct strings *held, struct message *message,
		struct error *err);
int secrets_put_inference(const struct store *store, struct message *message, struct error *err);

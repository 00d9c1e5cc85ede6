/* Reads secrets from where the user keeps them, on the host, and seals them for a keeper. */
#pragma once

#include "runtime/api/internal/handle.h"
#include "runtime/api/providers.h"

enum { SECRET_BYTES_MAX = 16 * 1024 };

/* Refuses what could not go into a header. */
int secret_check(struct span value, struct error *err);

/* Each adds one vault to the message. `started` is as for secret_sources_check. */
int secrets_put(const struct session *session, const struct policy *policy,
		const struct policy *started, struct message *message, struct error *err);
int secrets_put_inference(const struct store *store, struct message *message, struct error *err);

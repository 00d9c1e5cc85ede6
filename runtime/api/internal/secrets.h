/* Reads secrets from where the user keeps them, on the host, into vaults for a keeper. */
#pragma once

#include "runtime/api/session.h"

enum { SECRET_BYTES_MAX = 16 * 1024 };

/* Refuses what could not go into a header. */
int secret_check(struct span value, struct error *err);

/* Each adds one vault to the message. `started` is the policy that a running sandbox started with.
 */
int secrets_put(const struct session *session, const struct policy *policy,
		const struct policy *started, struct message *message, struct error *err);
int secrets_put_inference(const struct store *store, struct message *message, struct error *err);

/* Replaces *policy by one that has a [secret] for each variable of each provider. */
int secrets_attach_providers(const struct store *store, const struct strings *providers,
			     struct policy **policy, struct error *err);

/* Questions and orders for the keepers of sandboxes that are running. None of these starts one. */
#pragma once

#include "runtime/api/internal/handle.h"

/* Fails if the sandbox is not running. */
int running_order(struct session *session, const struct message *order, struct error *err);

/* The policy whose grants are in force. *ret_policy stays NULL if the sandbox is not running. */
int running_started_policy(struct session *session, struct policy **ret_policy, struct error *err);

/* Adds to `items` the array `key` of the state of the sandbox `name`, or with NULL of all. */
int running_gather(struct session *session, const char *name, const char *key, json_t *items,
		   struct error *err);

/* Has every running sandbox take up a changed provider, or with NULL a changed inference route. */
int running_refresh_secrets(struct session *session, const char *provider, struct error *err);

/* Adds the names of the secrets that the sandbox has values for. */
int running_held_secrets(struct session *session, struct strings *names, struct error *err);

/* Reads the policy's secrets again: into a MSG_RELOAD, or for the keeper at once. */
int running_put_secrets(struct session *session, const struct policy *policy, struct message *order,
			struct error *err);
int running_renew_secrets(struct session *session, const struct policy *policy, struct error *err);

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

/* Reports on sandboxes, as the JSON that front ends print. None of these starts one. */
#pragma once

#include "runtime/api/session.h"

/* Name, profile, agent, status and time of creation: cheap enough for a list of thousands. */
int describe_sandbox(struct session *session, json_t **ret_description, struct error *err);

/*
 * What the keeper knows, or NULL if there is none. With `ret_proc`, also the sandbox's /proc, or
 * -1.
 */
int describe_state(struct session *session, json_t **ret_state, int *ret_proc, struct error *err);

/* Adds what the keeper knows, the grants, and the layers that are or would be in force. */
int describe_details(struct session *session, json_t *description, struct error *err);

/* An array, empty if the sandbox is not running. Ids are as the sandbox sees them. */
int describe_processes(struct session *session, json_t **ret_processes, struct error *err);

/* The policy whose grants are in force. *ret_policy stays NULL if the sandbox is not running. */
int describe_started_policy(struct session *session, struct policy **ret_policy, struct error *err);

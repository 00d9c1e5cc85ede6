/*
 * A coding agent's sandbox. A preset is a policy with an [agent] section. Two labels tie the
 * sandbox to its preset and to the host's folder that it works on, so that the user can come back
 * to it.
 */
#pragma once

#include "runtime/api/jobs.h"

struct agent_place {
	const char *preset;
	const char *folder; /* a real path */
	bool is_live;       /* the folder is mounted, and not copied */
};

/*
 * Finds the newest sandbox of that place; or the one of `name`, which may also be of no place, as a
 * fork is. Returns 1 or 0.
 */
int agents_find(struct session *session, const struct agent_place *place, const char *name,
		struct error *err);

/* For a new sandbox: a name that is free, such as claude-app, and the labels that agents_find
 * wants. */
int agents_pick_name(struct session *session, const struct agent_place *place, char **ret_name,
		     struct error *err);
void agents_add_labels(const struct agent_place *place, struct strings *labels);

/* Fails unless the agent would have a key, or has logged in. The sandbox need not be made yet. */
int agents_check_key(struct session *session, const struct policy *policy, struct error *err);

/*
 * Returns 1 if `asked` is the policy in force, apart from what 'policy allow' and other options
 * have added to `stored`; else 0. It fails if that policy waits for a restart.
 */
int agents_have_policy(struct session *session, const struct policy *asked,
		       const struct policy *stored, struct error *err);

/* Starts the sandbox if need be, and hands it whichever key the user has now. */
int agents_renew_key(struct session *session, const struct policy *policy, struct error *err);

/* Finds the agent's job, if it is running on a terminal. Returns 1 or 0. */
int agents_find_job(const struct session *session, const struct policy *policy, struct job *job,
		    struct error *err);

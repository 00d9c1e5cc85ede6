/* Finding, listing, pausing, stopping and deleting sandboxes. create.h makes them. */
#pragma once

#include "policy/load.h"
#include "runtime/api/session.h"
#include "runtime/lib/wire/sandbox_name.h"

/* A sandbox that is always listed, and is made at first use. */
struct standing {
	const char *name, *profile;
};

const struct standing *standing_find(const char *name);

/* Every name that is listed, sorted. */
int session_list(struct session *session, struct strings *names, struct error *err);

/* Finds a sandbox. A standing one that is not made yet is found too, with no folder. */
int session_find(struct session *session, const char *name, struct error *err);

/* As session_find, but makes a standing sandbox. */
int session_open(struct session *session, const char *name, struct error *err);

/*
 * Loads a profile or a file. *err gets its first fault, and `problems`, if not NULL, all of them.
 */
int session_load_policy(struct session *session, struct policy_choice choice,
			struct policy **ret_policy, struct strings *problems, struct error *err);

/* The policy of what session_find found. */
int session_read_policy(struct session *session, struct policy **ret_policy, struct error *err);

/* The default for a command that is given no name. *ret_name is NULL if there is none. */
int session_last_used(struct session *session, char **ret_name, struct error *err);
void session_mark_used(const struct session *session);

/* Returns once nothing in it runs: 1, or 0 if it is stopped. */
int session_pause(struct session *session, struct error *err);

/* Starts it if it is stopped. */
int session_resume(struct session *session, struct error *err);

int session_stop(struct session *session, struct error *err);

/* Saves what a project's sandbox has that the host has not, and tells the user where. */
int session_delete(struct session *session, struct error *err);

/* As session_delete, and saves nothing. */
int session_discard(struct session *session, struct error *err);

/* The same for a throwaway whose last job has ended: it does not wait for the keeper. */
int session_discard_idle(struct session *session, struct error *err);

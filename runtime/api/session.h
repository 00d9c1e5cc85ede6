/*
 * A front end's hold on one sandbox. This folder is the whole API: commands print and parse, and do
 * everything else through these headers. Any number of clients may act on one name at once.
 */
#pragma once

#include "policy/load.h"
#include "runtime/host/store/sandbox.h"
#include "runtime/lib/wire/message.h"

struct session;

/* How a session reports what is no result. Either function may be NULL. */
struct session_listener {
	void (*notify)(
		const char *text); /* what the user should hear of, though it is no failure */
	void (*holding)(
		bool holds); /* the sandbox stands still on this session's account, or goes on */
};

/* It holds no sandbox yet. `listener` may be NULL. */
struct session *session_new(const struct session_listener *listener) never_null;
void session_free(struct session **variable);
#define auto_session cleanup_with(session_free)

/* Of the sandbox that it holds. A standing one is not made until its first use. */
const char *session_name(const struct session *session) never_null;
bool session_is_made(const struct session *session);
bool session_is_throwaway(const struct session *session);

/* Ends the connection to the keeper, and so whatever lasts only as long as that. */
void session_disconnect(struct session *session);

/* The folders in which this session has saved work that would have been lost. */
const struct strings *session_saved(const struct session *session) never_null;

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

/* Makes a sandbox, and names it if `spec` does not. Its owner is chosen here. */
int session_create(struct session *session, const struct sandbox_spec *spec, struct error *err);

/* Returns once nothing in it runs: 1, or 0 if it is stopped. */
int session_pause(struct session *session, struct error *err);

/* Starts it if it is stopped. */
int session_resume(struct session *session, struct error *err);

/*
 * Takes LOCK_CHANGE for work on the sandbox's files. With `still`, nothing in the sandbox runs
 * until session_release, or the death of this process.
 */
int session_hold(struct session *session, bool still, int *ret_lock, struct error *err);
void session_release(struct session *session, int *lock);

int session_stop(struct session *session, struct error *err);

/* Saves what a project's sandbox has that the host has not, and tells the user where. */
int session_delete(struct session *session, struct error *err);

/* As session_delete, and saves nothing. */
int session_discard(struct session *session, struct error *err);

/* The same for a throwaway whose last job has ended: it does not wait for the keeper. */
int session_discard_idle(struct session *session, struct error *err);

/*
 * A session is a front end's handle on one sandbox, and the first argument of every operation.
 * The headers in this folder are the whole API: front ends parse and print, and do everything else
 * through them. Any number of sessions may act on one sandbox at once.
 *
 * The API is safe in a long-lived server. It never prints or exits, short of running out of memory,
 * and leaves signals, the umask and limits as they are. It sees only the variables that were given
 * to lib/base/environment.h, and reaps every child that it starts. The caller ignores SIGPIPE.
 */
#pragma once

#include "policy/policy.h"
#include "runtime/lib/base/json.h"

struct session;

/* How a session reports what is no result. Either function may be NULL. */
struct session_listener {
	/* What the user should hear of, though it is no failure. */
	void (*notify)(const char *text);

	/* The sandbox now stands still on this session's account, or goes on again. */
	void (*holding)(bool holds);
};

/* It holds no sandbox yet. `listener` may be NULL. */
struct session *session_new(const struct session_listener *listener) never_null;
void session_free(struct session **variable);
#define auto_session cleanup_with(session_free)

/* Of the sandbox that it holds. A standing one is not made until its first use. */
const char *session_name(const struct session *session) never_null;
bool session_is_made(const struct session *session);
bool session_is_throwaway(const struct session *session);
bool session_has_image(const struct session *session);

/* Ends the connection to the keeper, and so whatever lasts only as long as that. */
void session_disconnect(struct session *session);

/* The folders in which this session has saved work that would have been lost. */
const struct strings *session_saved(const struct session *session) never_null;

/* The real path of the folder in which Cordon keeps the user's sandboxes. */
int session_state_folder(struct session *session, char **ret_path, struct error *err);

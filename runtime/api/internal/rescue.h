/*
 * Saves work that a deletion, a restore or a forced apply or pull would lose. Each occasion gets a
 * folder among the saved work, which the user is told of, and whose path is added to the session's
 * `saved`. Where there is no such work, nothing is made. The first three fork.
 */
#pragma once

#include "runtime/api/session.h"
#include "runtime/host/project/project.h"

/*
 * Picks the work out of a sandbox that sandbox_erase has set aside, and removes the rest. The
 * caller holds the lock on `folder`. If the work cannot be told apart, the whole workspace is kept.
 */
void rescue_finish(struct session *session, const char *pending, int folder);

/* The same for all that keepers and killed commands have set aside. Also removes old saves. */
void rescue_sweep(struct session *session);

/* The same for the workspace that a restore has moved to restoring/. Removes that folder. */
int rescue_restored(struct session *session, struct error *err);

/*
 * Saves the host's files that the applies with numbers before `end` replaced by force. With 0,
 * saves those that undoing the last apply by force would replace. For a pull, saves the
 * workspace's that its stored plan would.
 */
int rescue_replaced(struct session *session, struct project *project, unsigned end,
		    struct error *err);

/* The path of what was saved last of a sandbox with this name, or NULL. */
char *rescue_find_latest(const struct session *session, const char *name);

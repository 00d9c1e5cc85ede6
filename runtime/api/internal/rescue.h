/*
 * Saving work that a deletion, a restore or a forced apply would lose. Each occasion gets a folder
 * in the state's rescued/, laid out as project/unapplied.h says and with a README. The user is told
 * of it through the session, whose `saved` gets its path. Where there is no such work, nothing is
 * made.
 */
#pragma once

#include "runtime/api/session.h"
#include "runtime/host/project/project.h"

/*
 * Picks the work out of a sandbox that sandbox_erase has set aside, and removes the rest. The
 * caller holds the lock on `folder`. If the work cannot be told apart, the whole workspace is kept.
 */
void rescue_finish(struct session *session, const char *pending, int folder);

/* The same for all that keepers and killed commands have set aside. Also removes what is too old.
 */
void rescue_sweep(struct session *session);

/* The same for the workspace that a restore has moved to restoring/. Removes that folder. */
int rescue_restored(struct session *session, struct error *err);

/* Saves what the applies with numbers before `end` replaced by force. */
int rescue_replaced(struct session *session, const struct project *project, unsigned end,
		    struct error *err);

/* Saves the host's edits that undoing the last apply by force would replace. */
int rescue_edited(struct session *session, struct project *project, struct error *err);

/* The path of what was saved last of a sandbox with this name, or NULL. */
char *rescue_find_latest(const struct session *session, const char *name);

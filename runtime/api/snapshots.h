/*
 * Copies of a sandbox's own files: its workspace, its home, and its layer if it has an image. The
 * sandbox stands still while one is taken. In its folder:
 *
 *   snapshots/TAG/   those parts and snapshot.json. It appears and disappears by one rename
 *   restoring/       a whole copy of one, whose parts are being moved into place. Work in
 *                    the old workspace is then saved, unless a file "discard" is here
 */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/files/tree_stream.h"

enum { SNAPSHOT_TAG_MAX = 63 };

/* Picks a tag if there is none. *ret_snapshot has "tag", "created", "files" and "bytes". */
int snapshots_take(struct session *session, const char *tag, struct progress *progress,
		   json_t **ret_snapshot, struct error *err);

/* An array of those, oldest first. */
json_t *snapshots_list(const struct session *session) never_null;

int snapshots_delete(struct session *session, const char *tag, struct error *err);

/* Ends the sandbox's processes. If it was running, it is started again. */
int snapshots_restore(struct session *session, const char *tag, bool discards,
		      struct progress *progress, struct error *err);

/* Finishes a restore that was killed, if there is one. The caller holds LOCK_CHANGE. */
int snapshots_finish_restoring(struct session *session, struct error *err);

/* Makes a sandbox with the same policy and files, and no snapshots, jobs or history. */
int snapshots_fork(struct session *session, const char *name, struct progress *progress,
		   struct session *fork, struct error *err);

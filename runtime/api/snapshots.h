/*
 * Copies of a sandbox's own files: its workspace, its home, and its layer if it has an image. The
 * sandbox stands still while one is taken, and a child process does the copying. In the sandbox's
 * folder, snapshots/TAG/ has those parts and snapshot.json, and comes and goes by one rename.
 */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/base/record.h"
#include "runtime/lib/files/tree_stream.h"

enum { SNAPSHOT_TAG_MAX = 63 };

struct snapshot {
	const char *tag, *created; /* only the tag is known if its snapshot.json is damaged */
	uint64_t files, bytes;
};

extern const struct member snapshot_members[];

struct snapshots {
	struct snapshot *items; /* oldest first; they and their texts lie in the caller's arena */
	size_t count;
};

/* Picks a tag if there is none. */
int snapshots_take(struct session *session, const char *tag, struct progress *progress,
		   struct arena *arena, struct snapshot *ret_snapshot, struct error *err);
int snapshots_list(const struct session *session, struct arena *arena, struct snapshots *list,
		   struct error *err);
int snapshots_delete(struct session *session, const char *tag, struct error *err);

/* Ends the sandbox's processes. If it was running, it is started again. */
int snapshots_restore(struct session *session, const char *tag, bool discards,
		      struct progress *progress, struct error *err);

/* Whatever is left zero is picked, or is as the original has it. */
struct fork_request {
	const char *name;
	const struct policy *policy;
	struct strings variables; /* beside the original's */
	struct span terms;        /* see ownership.h */
	bool stays_stopped;
};

/*
 * Makes and starts a sandbox with the same policy and files, and no snapshots, jobs or history.
 * *ret_fork is a new session that holds it. A failure or a kill leaves no such sandbox.
 */
int snapshots_fork(struct session *session, const struct fork_request *request,
		   struct progress *progress, struct session **ret_fork, struct error *err);

/*
 * A sandbox's folder in the store.
 *
 *   sandbox.json   its name, profile, agent, time of creation, variables, labels, image and project
 *   policy.json    its flattened policy, with "revision", "time" and "change" from the second on
 *   policy.N.json  the revisions before it
 *   workspace/ home/
 *   layer/         with an image, what it has changed of that: overlayfs's upper/ and work/
 *   project/       with a project, see project/baseline.h
 *   snapshots/ restoring/  see api/snapshots.h
 *   jobs/, meter   see spool.h and usage.h
 *   authority/     its CA: key.pem, stamp, and public/, which the sandbox sees as /etc/ssl/certs
 *   unfinished     while the sandbox is not to outlive its maker, who holds a lock on this
 *   kept           the terms under which an agent may come back to it
 *   discard        none of its work is to be saved
 *   *.jsonl        its journal
 *   lock, control  see enum sandbox_lock and journal.h, and the keeper's socket
 */
#pragma once

#include <errno.h>
#include <sys/un.h>

#include "policy/policy.h"
#include "runtime/host/store/store.h"
#include "runtime/lib/wire/sandbox_name.h"

enum { REVISIONS_KEPT = 100 };

struct sandbox {
	char name[SANDBOX_NAME_MAX + 1];
	int folder;
	bool throwaway; /* it lives in scratch/, for as long as its maker holds `folder` */
	int claim;      /* its maker's lock on "unfinished" */
};

#define SANDBOX_CLOSED                    \
	{                                 \
		.folder = -1, .claim = -1 \
	}

void sandbox_close(struct sandbox *sandbox);

struct sandbox_spec {
	const char *name, *profile, *agent;
	struct strings variables;
	const struct policy *policy;
	uid_t owner; /* of the workspace and the home */
	gid_t group;
	bool throwaway;
	const char *image;      /* its id; may be NULL */
	const char *project;    /* the real path of a host folder; may be NULL */
	const char *inspection; /* its mode; may be NULL */

	/* Puts files into the folder before anyone else can see it. May be NULL. */
	int (*fill)(void *context, int folder, struct error *err);
	void *context;
	const struct strings *labels; /* KEY=VALUE; may be NULL */
	bool is_unfinished;           /* it is rubbish if its maker ends before sandbox_finish */
	bool discards;                /* none of its work is to be saved */
	struct span terms;            /* see api/ownership.h */
};

/* Fails with the code ENOENT if there is no such sandbox. */
int sandbox_open(const struct store *store, const char *name, struct sandbox *sandbox,
		 struct error *err);

/* Fails with the code EEXIST if the name is taken. */
int sandbox_make(const struct store *store, const struct sandbox_spec *spec,
		 struct sandbox *sandbox, struct error *err);

/* For one that was made unfinished. It is abandoned once its maker has gone without the first. */
void sandbox_finish(struct sandbox *sandbox);
bool sandbox_is_unfinished(const struct sandbox *sandbox);
int sandbox_is_abandoned(const struct sandbox *sandbox, struct error *err);

enum erasure { ERASE_SAVING, ERASE_EXPIRED /* saves too */, ERASE_DISCARDING };

/*
 * The caller holds both locks. A sandbox that may hold work to be saved is not removed, but moved
 * to rescued/. Its name there goes to *ret_pending, unless that is NULL, and its folder stays
 * locked.
 */
int sandbox_erase(const struct store *store, const struct sandbox *sandbox, enum erasure erasure,
		  char **ret_pending, struct error *err);

/* Takes a record of an action, and journals it. The caller knows that no keeper runs. */
void sandbox_log(const struct sandbox *sandbox, json_t *record);

bool sandbox_has_image(const struct sandbox *sandbox);

char *sandbox_path(const struct sandbox *sandbox, const char *state_folder) never_null;

/* Whether the name still leads to this folder, or it was deleted meanwhile. */
bool sandbox_exists(const struct store *store, const struct sandbox *sandbox);

int store_list(const struct store *store, struct strings *names, struct error *err);

/* The code with which the readers below fail if a stored file is missing or makes no sense. */
enum { SANDBOX_DAMAGED = EBADMSG };

/* Reads the record and the policy, only to see that they can be. */
int sandbox_check(const struct sandbox *sandbox, struct error *err);

/* sandbox.json. A text that does not apply is "". */
struct sandbox_record {
	const char *profile, *agent, *created;
	struct strings variables, labels; /* NAME=VALUE */
	const char *image, *project, *inspection;
	struct arena arena;
};

/* It is filled in even if this fails, and is empty for a sandbox that has no folder. */
int sandbox_record_read(const struct sandbox *sandbox, struct sandbox_record *record,
			struct error *err);
void sandbox_record_free(struct sandbox_record *record);
#define auto_sandbox_record cleanup_with(sandbox_record_free)

int sandbox_read_terms(const struct sandbox *sandbox, struct buffer *terms, struct error *err);

int sandbox_write_terms(const struct sandbox *sandbox, struct span terms, struct error *err);
int sandbox_read_policy(const struct sandbox *sandbox, struct policy **ret_policy,
			struct error *err);

/* Stores `document` as the next revision. The caller holds LOCK_CHANGE. */
int sandbox_write_policy(const struct sandbox *sandbox, json_t *document, const char *change,
			 struct error *err);

/* The document of a revision; with 0, of the newest. Its "revision" is filled in. */
int sandbox_read_revision(const struct sandbox *sandbox, uint64_t revision, json_t **ret_document,
			  struct error *err);

int sandbox_set_profile(const struct sandbox *sandbox, const char *profile, struct error *err);

enum sandbox_lock {
	LOCK_ALIVE,  /* held by the keeper: this, and no pid file, is what "running" means */
	LOCK_CHANGE, /* held to start, stop or delete it, change its policy, or copy or compare its
			files */
	LOCK_PAUSED, /* held by the keeper while it is, so that a list need ask none */
};

/* Waits for the lock. Closing the descriptor releases it. */
int sandbox_lock(const struct sandbox *sandbox, enum sandbox_lock lock, int *ret_held,
		 struct error *err);
enum sandbox_state { SANDBOX_STOPPED, SANDBOX_RUNNING, SANDBOX_PAUSED };

/* One of those, or -1. */
int sandbox_state(const struct sandbox *sandbox, struct error *err);

/* For the keeper, whose `alive` is the descriptor that holds LOCK_ALIVE. */
void sandbox_show_paused(int alive, bool paused);

/* An address for the control socket that is short enough however long the folder's path is. */
struct sockaddr_un sandbox_control_address(const struct sandbox *sandbox);

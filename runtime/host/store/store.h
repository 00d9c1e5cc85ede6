/*
 * The state folder. Only its user can enter it, and no sandbox sees it.
 *
 *   version            the format of all that follows
 *   sandboxes/NAME/    a sandbox; it appears and disappears by one rename
 *   scratch/           throwaway sandboxes, and others on their way in or out. Whoever uses a
 *                      folder here holds a lock on it, so one that is not locked is rubbish
 *   authority/         the CA of throwaway sandboxes that may reach nothing
 *   trust/             spare CAs, and a cache: see wire/spare_keys.h and keystore.h
 *   images/            see image.h
 *   providers/         see provider.h
 *   rescued/           see rescued.h
 *   keys, serving      the keys of 'cordon serve', and its lock; see frontends/serve/
 *   last               see recent.h
 *   usage.jsonl        see usage.h
 */
#pragma once

#include "runtime/lib/base/memory.h"

enum { STORE_VERSION = 1 };

/* The folders of a sandbox that its workload can write. Ends in NULL. */
extern const char *const sandbox_parts[];

struct store {
	char *path;
	int sandboxes, scratch;
};

#define STORE_CLOSED         \
	{                    \
		NULL, -1, -1 \
	}

/* The first finds the folder by the user's environment. Both make it if it is missing. */
int store_open(struct store *store, struct error *err);
int store_open_at(struct store *store, const char *path, struct error *err);
void store_close(struct store *store);
#define auto_store cleanup_with(store_close)

/* A store in the user's cache that has only scratch/, which is swept in the same way. */
int store_open_cache(struct store *store, struct error *err);

/* A file that stays in place, so that commands can lock bytes of it. */
int store_open_locks(const struct store *store, int *ret_file, struct error *err);

/* The folder's path with no links in it. */
int store_real_path(const struct store *store, char **ret_path, struct error *err);

/* Makes and locks a folder in scratch/. Fails with EEXIST if it is in use. */
int store_make_scratch(const struct store *store, const char *name, int *ret_folder,
		       struct error *err);

/* Removes whatever killed processes left in scratch/, or sets it aside if it may hold work. */
void store_sweep(const struct store *store);

/* Removes a folder. It leaves its place by one rename, and if this is killed a sweep does the rest.
 */
int store_discard(const struct store *store, int parent, const char *name, struct error *err);

/* `prefix` and eight random hexadecimal digits. */
char *store_random_name(const char *prefix) never_null;

/* A folder in scratch/, which goes when it is closed unless it has been moved out. */
struct scratch {
	const struct store *store;
	char *name;
	int folder;
};

#define SCRATCH_CLOSED       \
	{                    \
		.folder = -1 \
	}

int scratch_open(const struct store *store, struct scratch *scratch, struct error *err);
void scratch_close(struct scratch *scratch);
#define auto_scratch cleanup_with(scratch_close)

/*
 * Mounting by descriptor. A path in the new root may lead through folders that a workload has
 * written to, so none of these follows a link. They return -1 and leave errno.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/mount.h>

#include "runtime/lib/isolate/namespaces.h"

enum {
	MOUNT_SAFE = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
	MOUNT_READ = MOUNT_SAFE | MOUNT_ATTR_RDONLY
};

enum { MOUNT_TRIES_MAX = 100 }; /* to mount over a file that the host keeps replacing */

/* An O_PATH descriptor; fails with ELOOP if any component is a link. */
int mount_open(int at, const char *path);

/* A detached, private copy of the mounts at and beneath `source`. */
int mount_clone(int source, uint64_t attributes);

/* As mount_clone, and what belongs to the owner of `source` belongs to `identity`. Needs root. */
int mount_clone_for(int source, uint64_t attributes, struct identity identity);

/* A detached new filesystem. `options` are KEY or KEY=VALUE, separated by commas. */
int mount_new(const char *type, const char *options, unsigned attributes);
int mount_new_proc(struct error *err);

int mount_change(int mount, uint64_t set, uint64_t clear, bool recursively);

/* Opens the folder that holds the absolute `path` beneath `root`, making what is missing. */
int mount_make_parents(int root, const char *path);

/* Attaches `tree` at the absolute `path` beneath `root`, making the mount point if need be. */
int mount_attach(int tree, int root, const char *path);

/*
 * Makes what is at `path` a mount point, be it a link, so that it cannot be renamed or removed.
 * Returns 1 if it made a mount, and 0 if nothing is there or it is already as asked.
 */
int mount_in_place(int root, const char *path, bool read_only);

/* Adds the likely causes of an ENOSPC while a root is built. Returns -1. */
int mount_explain(struct error *err);

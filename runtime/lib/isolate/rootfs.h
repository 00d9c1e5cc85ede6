/* The sandbox's root: an empty tmpfs or an image, onto which only what is listed gets mounted. */
#pragma once

#include "runtime/lib/isolate/grants.h"

enum { OWN_WORKSPACE, OWN_HOME, OWN_TRUST, OWN_FOLDERS };

struct rootfs {
	const char *hostname;
	const char *folder;    /* the sandbox's, in the store */
	const char *authority; /* the CA's folder, from the sandbox's own */
	const char *image;     /* the root of one, or "" */
	uint64_t memory;       /* the limit, or 0 */
	bool is_read_only;     /* the workspace and the home are too */
	bool has_e2b_user;
	struct grants grants;
	int own[OWN_FOLDERS];
	int lower, layer; /* with an image */
	int dev, sys;     /* with an image: its mounts there, which a grant may come to cover */
	int root;
	struct places places; /* what Landlock has to allow; lives in the grants' arena */
	struct mount_plan mounts;
};

/* Opens all that needs the caller's ids. */
int rootfs_gather(struct rootfs *rootfs, struct error *err);

/* Builds the root, moves into it, and checks that nothing else of the host's remains mounted. */
int rootfs_enter(struct rootfs *rootfs, struct error *err);

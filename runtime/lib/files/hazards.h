/*
 * The files of a project that the host runs without being asked to: git's hooks and settings, and
 * what shells, editors, package managers and agents read on entering a folder. A Makefile is not
 * one, since nothing happens until someone runs make. A sandbox may have written the folder.
 */
#pragma once

#include "runtime/lib/files/gitpaths.h"

enum {
	HAZARD_DEPTH_MAX = 4, /* of the folders that are searched */
	HAZARDS_MAX = 2000,   /* of those that exist */
};

/* Both lists are of paths from the root, sorted, which need not exist. */
struct hazards {
	struct strings paths;
	struct strings detours; /* folders that the way to one enters, and leaves again by ".." */
	bool spares_top; /* set by the caller: hooks that lie in the root itself are not listed */
};

/* Whether a path within a project is one, or lies in one, by its name alone. */
bool hazard_is_named(const char *path);

/*
 * Finds those that exist beneath the real path `root`, and whatever their links and git's settings
 * lead to there. The settings are the user's, and those of each repository in or around the root.
 */
int hazards_find(const char *root, const struct git_user *user, struct hazards *found,
		 struct error *err);

/* Whether a path is or lies in one, be that found or known by its name. */
bool hazards_include(const struct hazards *found, const char *path);

/* Whether a link at this path could decide what the host runs. */
bool hazards_lie_beyond(const struct hazards *found, const char *path);

void hazards_free(struct hazards *found);
#define auto_hazards cleanup_with(hazards_free)

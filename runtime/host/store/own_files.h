/*
 * Cordon's own files on the host, and whether a policy's write grants or a project would put them
 * at risk. The environment, which says where they are, is the user's and is trusted.
 */
#pragma once

#include "policy/policy.h"
#include "runtime/lib/files/gitpaths.h"

/* All are absolute. Those that may be missing are then "". */
struct host_folders {
	const char *state;          /* with no links in it */
	const char *state_as_named; /* as the next command will look for it */
	const char *settings, *home;
	const char *program, *helpers; /* bin/cordon and libexec/cordon */
	const struct git_user *git;
};

/*
 * Yields where `path` leads, though it need not exist. Refuses a link on the way that a write grant
 * covers: a mask can be put on a folder, but nothing keeps a link from being replaced.
 */
int own_files_resolve(const struct entries *writable, const char *path, char **ret_real,
		      struct error *err);

/* Those of Cordon's files that bear on one folder. The paths are absolute, and need not exist. */
struct own_places {
	struct strings paths;   /* the files and folders, and the links on the way to them */
	struct strings detours; /* folders that a way enters, and leaves again by ".." */
};

/*
 * Finds its settings, state and programs, and what links among them lead to, in or around the real
 * path `root`. They count where the environment puts them, and where they are by default.
 */
int own_places_find(struct own_places *places, const char *root, struct error *err);

/* Only this settings folder and what links in it lead to, wherever that is. */
int own_places_find_settings(struct own_places *places, const char *settings, struct error *err);

/* Whether the real path is or lies in one. Case is ignored, as some filesystems do. */
bool own_places_include(const struct own_places *places, const char *path);

/* Whether the way to one goes through a folder at this path. */
bool own_places_lie_beyond(const struct own_places *places, const char *path);

void own_places_free(struct own_places *places);

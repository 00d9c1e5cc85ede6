/*
 * The files of a project that the host runs without being asked to: git's hooks and settings, and
 * what shells, editors, package managers and agents read on entering a folder. A Makefile is not
 * one, since nothing happens until someone runs make.
 */
#pragma once

#include "runtime/base/memory.h"

enum {
	HAZARD_DEPTH_MAX = 4, /* of the folders that are searched */
	HAZARDS_MAX = 2000,
};

/* Whether a path within a project is one, or lies in one, by its name alone. */
bool hazard_is_named(const char *path);

/* Whether something in a folder at this path could be one because of the folder's name. */
bool hazard_may_lie_in(const char *path);

/*
 * Adds those that exist beneath the real path `root`, and whatever their links and git's settings
 * lead to there, whether or not that exists.
 */
int hazards_find(const char *root, struct strings *found, struct error *err);

/*
 * Which files of a folder git tracks, and so no .gitignore applies to. The host's git is asked
 * about the user's own folders. A sandbox's index is hostile, and never reaches it: gitindex.h
 * reads that.
 */
#pragma once

#include "runtime/lib/base/memory.h"

enum { CHECKOUTS_MAX = 8 }; /* one within another, the folder itself included */

struct checkout {
	char *folder;       /* from the top */
	const char *prefix; /* if it encloses the top, the way from it to there */
	struct strings paths;
};

/* The caller sets the first two, and keeps them. No index is read until it is needed. */
struct tracked {
	int root;
	const char *path; /* real, of `root` on the host; NULL for a workspace */
	struct checkout checkouts[CHECKOUTS_MAX]; /* those around the last path, outermost first */
	size_t count;
};

/*
 * Returns 1 if `path` or anything in it is tracked, 0 if not, and -1 if that cannot be known.
 * `ignored_from` is the length of the part of it that an ignore rule matched. Ask in the order of a
 * walk, or sorted.
 */
int tracked_has(struct tracked *tracked, const char *path, size_t ignored_from, struct error *err);

void tracked_free(struct tracked *tracked);

/* Which files of a host folder git would ignore: those that its rules name and its index lacks. */
#pragma once

#include "runtime/lib/files/ignore.h"
#include "runtime/lib/files/tracked.h"

/* The caller sets the first two. Nothing is read until the first question. */
struct ignore_filter {
	const char *folder; /* if it is ignored itself, only the rules within it count */
	int root;           /* -1 at first, and then the repository's top or else the folder */
	char *top;          /* the real path of `root` */
	char *prefix; /* the folder's path from there, with a final slash unless it is empty */
	struct ignores ignores;
	struct tracked tracked;
};

/* `path` is from the folder. Returns 1 if git would ignore it, 0 if not, or -1. */
int ignore_filter_matches(struct ignore_filter *filter, const char *path, bool is_folder,
			  struct error *err);

void ignore_filter_close(struct ignore_filter *filter);

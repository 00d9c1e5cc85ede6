/*
 * Copying a tree on the host, by reflink where the filesystem has that. No link is followed, and no
 * set-id bit, socket or device is copied.
 */
#pragma once

#include "runtime/lib/base/identity.h"
#include "runtime/lib/files/avoid.h"
#include "runtime/lib/files/tree_stream.h"

struct cloner {
	struct identity owner;
	struct progress *progress;

	/* Also keep hard links, pipes, and overlayfs's user attributes and whiteouts. */
	bool is_exact;

	/* The rest may be NULL. */
	const struct strings *excluded;
	const struct avoided *avoided;
	void (*warn)(const char *path, const char *why);

	/* Called for each thing once it is whole. `copy` is open if it is a file. Leaves errno. */
	int (*copied)(void *context, const char *path, const struct stat *status, int parent,
		      const char *name, int copy);

	/* For what `excluded` cannot say. It does its own counting. */
	bool (*leaves_out)(void *context, const char *path, const char *name, bool is_folder);
	void *context;
};

/* Copies what is in the folder `name` into the folder `to`. An exact copy sets its mode too. */
int clone_tree(const struct cloner *cloner, int from, const char *name, int to, struct error *err);

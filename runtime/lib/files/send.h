/* Writes a file or a tree as the stream of tree_stream.h. Below the root it follows no link. */
#pragma once

#include "runtime/lib/files/avoid.h"
#include "runtime/lib/files/tree_stream.h"

struct sender {
	struct wire wire;
	struct strings excluded;       /* patterns: a name, or with a slash a path from the root */
	const struct avoided *avoided; /* may be NULL */
	/* Called for each thing that is left out because it cannot be copied; may be NULL */
	void (*warn)(const char *path, const char *why);

	uint64_t *ignored; /* unless NULL, what git would ignore is left out, and counted here */
	bool is_partial;   /* set if send_tree failed only for files that it could not read */
};

/* A link is sent as a link, unless `path` ends in a slash. */
int send_tree(struct sender *sender, const char *path, struct error *err);

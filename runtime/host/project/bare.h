/*
 * Folders that git would take for a repository, whatever they are called, and whose hooks it would
 * then run. What the host has and what the workspace has are judged together, so that no series of
 * applies can make one in parts.
 */
#pragma once

#include "runtime/host/project/changes.h"

struct bare_check {
	const struct project *project;
	struct error *err;
	bool has_failed;        /* to look at some path, so no answer can be relied on */
	struct strings changed; /* the parts among the changes, in lower case and sorted */
};

void bare_check_open(struct bare_check *check, const struct project *project,
		     const struct changes *changes, struct error *err);

/* Whether `path` is or lies in the HEAD, objects, refs, settings or hooks of such a folder. */
bool bare_check_includes(struct bare_check *check, const char *path);

void bare_check_close(struct bare_check *check);

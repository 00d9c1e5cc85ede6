/*
 * The mounts that a sandbox is meant to have. Init lists them as it builds the root, and compares
 * the kernel's mount table with the list before any command runs, so that a mount which was left
 * over from the host, is missing or allows too much stops the start.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtime/lib/base/memory.h"
#include "runtime/lib/base/span.h"

struct planned_mount {
	const char *path;    /* inside */
	uint64_t attributes; /* the MOUNT_ATTR_ restrictions that it must have, at least */
	bool is_tree; /* a recursive copy, which brings along what is mounted in its source */
	bool is_found;
};

struct mount_plan {
	struct planned_mount *items;
	size_t count;
	struct arena arena;
};

void mount_plan_add(struct mount_plan *plan, const char *path, uint64_t attributes);
void mount_plan_add_tree(struct mount_plan *plan, const char *path, uint64_t attributes);

/* `table` is the text of /proc/self/mountinfo. The error names the first difference. */
int mount_plan_check(struct mount_plan *plan, struct span table, struct error *err);

void mount_plan_free(struct mount_plan *plan);

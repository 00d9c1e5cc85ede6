/*
 * A cgroup v2 for one sandbox, where the host has delegated some to the user. Many hosts have not,
 * so everything that uses this has another form without it.
 */
#pragma once

#include <stdint.h>

#include "runtime/lib/base/error.h"

enum controller { CGROUP_MEMORY = 1 << 0, CGROUP_PIDS = 1 << 1, CGROUP_CPU = 1 << 2 };

struct cgroup {
	unsigned controllers; /* 0 if there is no cgroup */
	int parent, folder;
	char name[32];
};

/* The controllers that cgroup_make would yield. */
unsigned cgroup_probe(void);

void cgroup_make(struct cgroup *cgroup);

/* Removes it, once it is empty, and those that killed keepers have left beside it. */
void cgroup_remove(struct cgroup *cgroup);

int cgroup_set(const struct cgroup *cgroup, const char *file, uint64_t value, struct error *err);

/* The number after `key` in a file of pairs, or with NULL the file's only one; else 0. */
uint64_t cgroup_get(const struct cgroup *cgroup, const char *file, const char *key);

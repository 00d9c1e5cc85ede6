/*
 * A cgroup v2 for one sandbox, where the host has delegated some to the user. Many hosts have not,
 * so everything that uses this has another form without it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtime/lib/base/error.h"

enum controller { CGROUP_MEMORY = 1 << 0, CGROUP_PIDS = 1 << 1, CGROUP_CPU = 1 << 2 };

struct cgroup {
	unsigned controllers; /* 0 if there is no cgroup */
	int parent, folder;
	int hold; /* on the scope that `parent` is, or -1; see scope.h */
	char name[32];
};

/* `may_ask` is whether it is worth the time to ask systemd for one, where that is the only way. */
void cgroup_make(struct cgroup *cgroup, bool may_ask);

/* The controllers that cgroup_make would yield. */
unsigned cgroup_probe(bool may_ask);

/* Removes it, once it is empty, and those that killed keepers have left beside it. */
void cgroup_remove(struct cgroup *cgroup);

int cgroup_set(const struct cgroup *cgroup, const char *file, uint64_t value, struct error *err);

/* The number after `key` in a file of pairs, or with NULL the file's only one; else 0. */
uint64_t cgroup_get(const struct cgroup *cgroup, const char *file, const char *key);

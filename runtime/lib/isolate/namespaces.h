/* The sandbox's namespaces, and who its one user is on the host. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <sys/types.h>

#include "runtime/lib/base/error.h"
#include "runtime/lib/base/identity.h"

/* The caller's own ids, or for root a pair that owns nothing on the host. */
struct identity identity_choose(void);

enum {
	NAMESPACES_ALL = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC |
			 CLONE_NEWUTS | CLONE_NEWCGROUP,
};

/* As fork(), with the child in new namespaces of these kinds. */
pid_t namespaces_fork(int kinds, int *ret_pidfd, struct error *err);

/* The same, with the child born in a cgroup, since moving it is slow. Leaves errno. */
pid_t namespaces_fork_into(int cgroup, int kinds, int *ret_pidfd);

/* Makes `identity` the only user of the child, or with 0 of the caller, as `uid` and `gid`. */
int namespaces_map(pid_t child, uid_t uid, gid_t gid, struct identity identity, struct error *err);

/* In the child, once it is mapped: leaves root's ids and groups behind, or fails if it cannot. */
int namespaces_become_user(struct identity identity, unsigned id, struct error *err);

/* Adds the likely cause to a refusal of something that a user namespace should permit. */
int namespaces_explain(struct error *err);

/* The same for ENOSPC; `kind` is as in the sysctl's name. */
int namespaces_explain_limit(const char *kind, struct error *err);

/* A way into a sandbox's user and mount namespaces. */
struct namespaces {
	int users, mounts;
};

/* Works only until init has shielded itself. These return -1 and leave errno. */
int namespaces_open(pid_t init, struct namespaces *namespaces);
int namespaces_enter(const struct namespaces *namespaces);

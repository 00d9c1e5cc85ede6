/*
 * What the tracer hears of an inspected sandbox; see tracer/calls.c. This filter lies on top of
 * the allow-list, and cannot undo its refusals. So that attempts can be seen, the allow-list
 * beneath it leaves those of HEARD_REFUSALS to the tracer. They fail if that has gone.
 */
#include <errno.h>
#include <linux/seccomp.h>
#include <sched.h>

#include "runtime/lib/isolate/filters/filters.h"

#define NOTIFY SCMP_ACT_NOTIFY

/* clang-format off */
const struct filter_rule watch_rules[] = {
	{ "open openat creat truncate unlink unlinkat rmdir mkdir mkdirat mknod mknodat rename renameat "
	  "renameat2 link linkat symlink symlinkat chown fchown lchown fchownat execve execveat "
	  "exit_group chdir fchdir connect stat lstat access " HEARD_ALWAYS, NOTIFY },
	{ HEARD_FOR_NAMESPACES, NOTIFY, { HAS_BIT(0, CLONE_NEWUSER) } },
	{ "sendto", NOTIFY, { { 4, SCMP_CMP_NE, 0 } } },

	/* Only from the current folder, which is negative: fstat and tree walks are not slowed. */
	{ "newfstatat statx faccessat faccessat2", NOTIFY, { HAS_BIT(0, 0x80000000) } },

	/* A listener of the workload's own would be asked in the tracer's place. */
	{ "seccomp", REFUSE(EBUSY), { HAS_BIT(1, SECCOMP_FILTER_FLAG_NEW_LISTENER) } },
	{ 0 },
};
/* clang-format on */

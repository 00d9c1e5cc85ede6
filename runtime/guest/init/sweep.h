/*
 * Finding all the descendants of a command without a cgroup. Parents, groups and sessions can all
 * be left, so each command carries a tag instead: its hard RLIMIT_LOCKS. The kernel has long
 * ignored that limit, every child inherits it, and FILTER_COMMAND refuses to change it.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Tags the calling process. Returns -1 and leaves errno. */
int sweep_tag(uint32_t command);

/* The command that a process descends from, or 0. It also works from outside the sandbox. */
uint32_t sweep_command_of(pid_t pid);

/*
 * Sends SIGKILL to the command's processes, or to those of them in `session` if that is not 0.
 * Returns how many there were, the unreaped included, so 0 means that none escaped by forking.
 */
size_t sweep_kill(uint32_t command, pid_t session);

/* How many threads the sandbox has, less init's. */
size_t sweep_count_threads(void);

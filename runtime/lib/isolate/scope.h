/* Asking systemd for a cgroup to manage, which it gives as a scope unit with Delegate=yes. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "runtime/lib/base/buffer.h"

/*
 * A scope lasts while it holds a process, so this starts one that waits until the returned
 * descriptor is closed. `listing` gets that holder's /proc/self/cgroup, or nothing on failure.
 * `processes` is the scope's limit, or UINT64_MAX for none.
 */
int scope_start(uint64_t processes, pid_t *ret_holder, struct buffer *listing);

/* egress's own confinement, applied before it reads a byte from the sandbox or the network. */
#pragma once

#include <sys/types.h>

#include "runtime/lib/base/error.h"

/* Under root, `uid` and `gid` are the unprivileged ones to change to. */
int confine_egress(uid_t uid, gid_t gid, struct error *err);

/* Fails if /etc/resolv.conf has come to lead where egress may not read. A new egress could. */
int confine_check_resolver(struct error *err);

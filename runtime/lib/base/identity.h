/* Who a sandbox's one user is on the host. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct identity {
	uid_t uid;
	gid_t gid;
	bool borrowed; /* not the caller's own: the caller is root */
};

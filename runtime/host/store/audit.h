/*
 * Where `[audit] to` sends a copy of every record: a file of the user's, or syslog. Nothing is ever
 * trimmed there. Lines that cannot be written wait, and are tried again with the next.
 */
#pragma once

#include "runtime/lib/base/buffer.h"

enum { AUDIT_BACKLOG_MAX = 16 << 20 }; /* later lines are dropped, which their "seq" shows */

struct audit {
	const char *to; /* a real path, or syslog:SOCKET; NULL if there is no audit */
	int fd;
	struct buffer unwritten; /* whole lines */
	uint64_t checked_at;     /* that the path still leads to `fd` */
	bool is_torn;            /* the file ends in half a line */
	int failure;             /* an errno value, until a flush has succeeded */
};

/* Returns -1 and sets `failure`. It opens the place even if there is nothing to write. */
int audit_flush(struct audit *audit);

/* The error for `failure`. Returns -1. */
int audit_explain(const struct audit *audit, struct error *err);

void audit_close(struct audit *audit);

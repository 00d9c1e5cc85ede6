/*
 * A file that takes its name only once it is whole, so that an interruption leaves what was there.
 * These return -1 and leave errno.
 */
#pragma once

#include <sys/types.h>

struct draft {
	int folder; /* borrowed */
	int fd;
	char name[32];     /* the temporary one; "" while it has none */
	const char *fixed; /* a temporary name to use, so that a leftover is replaced; or NULL */
};

#define DRAFT_NONE ((struct draft){ -1, -1 })

int draft_open(struct draft *draft, int folder);

/* The same for a link, which has no descriptor. */
int draft_link(struct draft *draft, int folder, const char *target);

/* Replaces whatever has the name, short of a folder. A link there is replaced, not followed. */
int draft_publish(struct draft *draft, const char *name);

void draft_discard(struct draft *draft);
#define auto_draft __attribute__((cleanup(draft_discard)))

/* The permissions that the umask leaves to a new file. umask() cannot tell without changing it. */
int allowed_permissions(void);

/*
 * A file that takes its name only once it is whole, so that an interruption leaves what was there.
 * These return -1 and leave errno.
 */
#pragma once

#include <sys/types.h>

struct draft {
	int folder; /* borrowed */
	int fd;
	char name[32];     /* "" while it has none */
	const char *fixed; /* a name to go by in place of a random one, so that a leftover is
			      replaced */
};

#define DRAFT_NONE         \
	{                  \
		-1, -1, "" \
	}

int draft_open(struct draft *draft, int folder);

/* A draft of a link; it has no descriptor. */
int draft_link(struct draft *draft, int folder, const char *target);

/* Replaces whatever has the name, short of a folder. A link there is replaced, not followed. */
int draft_publish(struct draft *draft, const char *name);

void draft_discard(struct draft *draft);
#define auto_draft __attribute__((cleanup(draft_discard)))

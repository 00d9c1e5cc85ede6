/*
 * A file that takes its name only once it is whole, so that an interruption leaves what was there.
 * These return -1 and leave errno.
 */
#pragma once

#include <sys/types.h>

struct atomic_file {
	int folder; /* borrowed */
	int fd;
	char name[32];     /* the temporary one; "" while it has none */
	const char *fixed; /* a temporary name to use, so that a leftover is replaced; or NULL */
};

#define ATOMIC_FILE_NONE ((struct atomic_file){ -1, -1 })

int atomic_file_open(struct atomic_file *file, int folder);

/* The same for a link, which has no descriptor. */
int atomic_file_link(struct atomic_file *file, int folder, const char *target);

/* Replaces whatever has the name, short of a folder. A link there is replaced, not followed. */
int atomic_file_publish(struct atomic_file *file, const char *name);

void atomic_file_discard(struct atomic_file *file);
#define auto_atomic_file __attribute__((cleanup(atomic_file_discard)))

/* The permissions that the umask leaves to a new file. umask() cannot tell without changing it. */
int allowed_permissions(void);

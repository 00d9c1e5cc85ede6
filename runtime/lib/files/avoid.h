/* Folders that a copy from the host never enters, under whatever name it meets them. */
#pragma once

#include <sys/stat.h>

#include "runtime/lib/base/memory.h"

struct avoided {
	struct avoided_folder {
		dev_t device;
		ino_t inode;
		const char *why;
	} * items;
	size_t count;
	struct arena arena;
};

/* A folder that is not there needs no avoiding. `why` is not copied. */
int avoided_add(struct avoided *avoided, const char *path, const char *why, struct error *err);

/* Why the folder is avoided, or NULL. `avoided` may be NULL. */
const char *avoided_why(const struct avoided *avoided, const struct stat *status);

void avoided_free(struct avoided *avoided);
#define auto_avoided cleanup_with(avoided_free)

/* Host folders that no copy may enter. They are known by inode, so no other path leads in. */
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

/* A folder that is not there is not added. `why` is not copied. */
int avoided_add(struct avoided *avoided, const char *path, const char *why, struct error *err);

/* Why the folder may not be entered, or NULL. The list may be NULL. */
const char *avoided_why(const struct avoided *avoided, const struct stat *status);

void avoided_free(struct avoided *avoided);
#define auto_avoided cleanup_with(avoided_free)

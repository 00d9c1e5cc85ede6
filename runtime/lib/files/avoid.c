#include "runtime/lib/files/avoid.h"

#include <errno.h>

int avoided_add(struct avoided *avoided, const char *path, const char *why, struct error *err)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return errno == ENOENT ? 0 : fail(err, errno, "cannot look at '%s'", path);
	*list_append(&avoided->arena, avoided) =
		(struct avoided_folder){ status.st_dev, status.st_ino, why };
	return 0;
}

const char *avoided_why(const struct avoided *avoided, const struct stat *status)
{
	for (size_t i = 0; avoided && i < avoided->count; i++)
		if (avoided->items[i].device == status->st_dev &&
		    avoided->items[i].inode == status->st_ino)
			return avoided->items[i].why;
	return NULL;
}

void avoided_free(struct avoided *avoided)
{
	arena_free(&avoided->arena);
}

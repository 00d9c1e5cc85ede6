#include "runtime/host/store/recent.h"

#include <string.h>
#include <unistd.h>

#include "runtime/host/store/sandbox.h"

char *recent_read(const struct store *store)
{
	auto_free char *link = xformat("%s/last", store->path);
	char name[SANDBOX_NAME_MAX + 1];
	ssize_t length = readlink(link, name, sizeof(name));

	return length > 0 ? span_dup((struct span){ name, (size_t)length }) : NULL;
}

/* Of two that race, either is the last. */
void recent_write(const struct store *store, const char *name)
{
	auto_free char *before = recent_read(store), *link = xformat("%s/last", store->path);

	if (before && strcmp(before, name) == 0)
		return;
	unlink(link);
	(void)!symlink(name, link);
}

void recent_forget(const struct store *store, const char *name)
{
	auto_free char *last = recent_read(store), *link = xformat("%s/last", store->path);

	if (last && strcmp(last, name) == 0)
		unlink(link);
}

#include "runtime/host/store/alias.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"

enum { ALIAS_BYTES_MAX = 64 * 1024 };

static char *path_of(const struct store *store, const char *name)
{
	return xformat("%s/images/aliases/%s", store->path, name);
}

/* FNV-1a. */
struct short_text alias_hash(const char *key)
{
	uint64_t hash = 0xcbf29ce484222325;
	struct short_text digits;

	for (; *key; key++)
		hash = (hash ^ (unsigned char)*key) * 0x100000001b3;
	snprintf(digits.text, sizeof(digits.text), "%016" PRIx64, hash);
	return digits;
}

int alias_get(const struct store *store, const char *key, const char *stamp, char **ret_id,
	      struct error *err)
{
	auto_free char *path = path_of(store, alias_hash(key).text);
	auto_free char *wanted = xformat("%s\n%s", stamp, key);
	auto_buffer struct buffer file = { 0 };
	struct span id, rest;

	if (file_read(AT_FDCWD, path, ALIAS_BYTES_MAX, &file) < 0)
		return is_shortage(errno) ? fail(err, errno, "cannot read '%s'", path) : 0;
	if (span_split(buffer_span(&file), '\n', &id, &rest) && span_is(rest, wanted))
		*ret_id = span_dup(id);
	return 0;
}

int alias_set(const struct store *store, const char *key, const char *stamp, const char *id,
	      struct error *err)
{
	auto_free char *path = path_of(store, "."), *text = xformat("%s\n%s\n%s", id, stamp, key);
	auto_dir DIR *dir = path_make_folders(path, 0700) < 0 ? NULL : dir_open(AT_FDCWD, path);

	if (!dir || TEMP_FAILURE_RETRY(flock(dirfd(dir), LOCK_EX)) < 0 ||
	    file_replace(dirfd(dir), alias_hash(key).text, 0600, span_of(text)) < 0)
		return fail(err, errno, "cannot write to '%s/images/aliases'", store->path);
	return 0;
}

void alias_forget(const struct store *store, const char *id)
{
	auto_free char *path = path_of(store, ".");
	auto_dir DIR *dir = dir_open(AT_FDCWD, path);

	if (!dir || TEMP_FAILURE_RETRY(flock(dirfd(dir), LOCK_EX)) < 0)
		return;
	for (const struct dirent *entry; (entry = dir_next(dir));) {
		auto_buffer struct buffer file = { 0 };

		if (file_read(dirfd(dir), entry->d_name, ALIAS_BYTES_MAX, &file) == 0 &&
		    span_starts(buffer_span(&file), id))
			unlinkat(dirfd(dir), entry->d_name, 0);
	}
}

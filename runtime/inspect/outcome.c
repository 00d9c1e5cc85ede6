#include "runtime/inspect/outcome.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/fd.h"
#include "runtime/base/path.h"

static int access_error(const char *path, int wanted, int flags)
{
	return faccessat(AT_FDCWD, path, wanted, AT_EACCESS | flags) < 0 ? errno : 0;
}

static int folder_error(const char *path)
{
	auto_free char *folder = path_parent(path);

	return access_error(folder, W_OK | X_OK, 0);
}

static char *resolve(const char *path, bool follows)
{
	auto_free char *folder = path_parent(path), *leaf = path_leaf(path);
	auto_free char *real = path_resolve(follows ? path : folder, NULL);

	return !real   ? path_clean("/", path) :
	       follows ? take_pointer(&real) :
			 path_clean(real, leaf);
}

/* Returns 0 if it exists. Most paths have no link in them, and one call shows both. */
static int locate(const char *path, bool follows, char **ret_path)
{
	auto_fd int fd = file_open_resolving(AT_FDCWD, path, O_PATH | (follows ? 0 : O_NOFOLLOW),
					     RESOLVE_NO_SYMLINKS);
	int error = fd < 0 ? errno : 0;

	*ret_path = error == ELOOP ? resolve(path, follows) : path_clean("/", path);
	return error == ELOOP ? access_error(*ret_path, F_OK, AT_SYMLINK_NOFOLLOW) : error;
}

static void judge_opening(struct outcome *outcome, int flags)
{
	bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC);

	if (outcome->error == ENOENT && (flags & O_CREAT)) {
		outcome->type = DEED_CREATE;
		outcome->error = folder_error(outcome->path);
		return;
	}
	outcome->type = writes ? DEED_WRITE : flags & O_DIRECTORY ? DEED_LIST : DEED_READ;
	if (!outcome->error && (flags & O_CREAT) && (flags & O_EXCL))
		outcome->error = EEXIST;
	else if (!outcome->error)
		outcome->error = access_error(outcome->path, writes ? W_OK : R_OK, 0);
}

/* The tracer is no process of the sandbox's, so it has no /proc/self there. */
static const char *past_own_root(const char *path)
{
	static const char *const roots[] = { "/proc/self/root/", "/proc/thread-self/root/" };

	for (size_t i = 0; i < COUNT(roots); i++)
		if (span_starts(span_of(path), roots[i]))
			return past_own_root(path + strlen(roots[i]) - 1);
	return path;
}

struct outcome outcome_of(enum deed_type type, const char *path, int flags)
{
	bool follows = type == DEED_READ ?
			       !(flags & O_NOFOLLOW) :
			       type == DEED_LOOK || type == DEED_EXEC || type == DEED_CHMOD;
	struct outcome outcome = { .type = type };

	outcome.error = locate(past_own_root(path), follows, &outcome.path);
	if (type == DEED_READ)
		judge_opening(&outcome, flags);
	else if (type == DEED_MKDIR || type == DEED_CREATE)
		outcome.error = outcome.error == ENOENT ? folder_error(outcome.path) :
				outcome.error           ? outcome.error :
							  EEXIST;
	else if (!outcome.error && (type == DEED_DELETE || type == DEED_RENAME))
		outcome.error = folder_error(outcome.path);
	else if (!outcome.error && type == DEED_EXEC)
		outcome.error = access_error(outcome.path, X_OK, 0);
	else if (!outcome.error && (type == DEED_CHMOD || type == DEED_CHOWN) &&
		 access_error(outcome.path, W_OK, 0))
		outcome.error = errno == EACCES ? 0 : errno;
	if (outcome.error == ENOENT && (path_within(outcome.path, "/proc/self") ||
					path_within(outcome.path, "/proc/thread-self")))
		outcome.error = 0;
	return outcome;
}

#include "runtime/confined/tracer/outcome.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"

/* Of the two refusals, a write meets that of a read-only mount first, and access() the other. */
static int access_error(const char *path, int wanted, int flags)
{
	struct statvfs mount;

	if (faccessat(AT_FDCWD, path, wanted, AT_EACCESS | flags) == 0)
		return 0;

	int error = errno;
	return error == EACCES && (wanted & W_OK) && statvfs(path, &mount) == 0 &&
			       (mount.f_flag & ST_RDONLY) ?
		       EROFS :
		       error;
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
static int locate(const char *path, bool follows, char **ret_path, struct stat *ret_status)
{
	auto_fd int fd = file_open_resolving(AT_FDCWD, path, O_PATH | (follows ? 0 : O_NOFOLLOW),
					     RESOLVE_NO_SYMLINKS);
	int error = fd < 0 ? errno : 0;

	*ret_path = error == ELOOP ? resolve(path, follows) : path_clean("/", path);
	if (error == ELOOP)
		return lstat(*ret_path, ret_status) < 0 ? errno : 0;
	return error ? error : fstat(fd, ret_status);
}

static void predict_open(struct outcome *outcome, int flags, mode_t mode)
{
	bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC);

	if (outcome->error == ENOENT && (flags & O_CREAT)) {
		outcome->type = TRACE_CREATE;
		outcome->error = folder_error(outcome->path);
		return;
	}
	outcome->type = writes ? TRACE_WRITE : flags & O_DIRECTORY ? TRACE_LIST : TRACE_READ;
	if (!outcome->error && (flags & O_CREAT) && (flags & O_EXCL))
		outcome->error = EEXIST;
	else if (!outcome->error && (writes || (mode & 0444) != 0444))
		outcome->error = access_error(outcome->path, writes ? W_OK : R_OK, 0);
}

struct outcome outcome_of(enum trace_type type, const char *path, int flags)
{
	bool follows = type == TRACE_READ ?
			       !(flags & O_NOFOLLOW) :
			       type == TRACE_STAT || type == TRACE_EXEC || type == TRACE_CHMOD;
	struct outcome outcome = { .type = type };
	struct stat status = { 0 };

	outcome.error = locate(path, follows, &outcome.path, &status);
	outcome.size = (uint32_t)smaller((size_t)status.st_size, UINT32_MAX);
	if (type == TRACE_READ)
		predict_open(&outcome, flags, status.st_mode);
	else if (type == TRACE_MKDIR || type == TRACE_CREATE)
		outcome.error = outcome.error == ENOENT ? folder_error(outcome.path) :
				outcome.error           ? outcome.error :
							  EEXIST;
	else if (!outcome.error && (type == TRACE_DELETE || type == TRACE_RENAME))
		outcome.error = folder_error(outcome.path);
	else if (!outcome.error && type == TRACE_EXEC)
		outcome.error = access_error(outcome.path, X_OK, 0);
	else if (!outcome.error && (type == TRACE_CHMOD || type == TRACE_CHOWN))
		outcome.error = access_error(outcome.path, W_OK, 0) == EROFS ? EROFS : 0;
	if (outcome.error == ENOENT && (path_within(outcome.path, "/proc/self") ||
					path_within(outcome.path, "/proc/thread-self")))
		outcome.error = 0;
	return outcome;
}

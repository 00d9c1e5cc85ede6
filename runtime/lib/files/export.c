#include "runtime/lib/files/export.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"

static bool names_a_descriptor(const char *path)
{
	return strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0 ||
	       path_within(path, "/dev/fd") || path_within(path, "/proc/self/fd");
}

int export_open(struct export_file *file, const char *path, struct error *err)
{
	auto_free char *parent = path_parent(path);
	struct stat old = { 0 };
	file->path = path;
	if (names_a_descriptor(path) ||
	    (lstat(path, &old) == 0 && !S_ISREG(old.st_mode) && !S_ISLNK(old.st_mode))) {
		file->atomic.fd = open(path, O_WRONLY | O_TRUNC | O_NOCTTY | O_CLOEXEC);
		return file->atomic.fd < 0 ? fail(err, errno, "cannot write '%s'", path) : 0;
	}
	int mode = S_ISREG(old.st_mode) ? (int)old.st_mode : allowed_permissions();
	if (mode >= 0)
		file->atomic.folder = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (file->atomic.folder < 0 || atomic_file_open(&file->atomic, file->atomic.folder) < 0 ||
	    fchmod(file->atomic.fd, (mode_t)mode & 0666) < 0)
		return fail(err, errno, "cannot write '%s'", path);
	return 0;
}

int export_publish(struct export_file *file, struct error *err)
{
	auto_free char *name = path_leaf(file->path);

	if (file->atomic.folder >= 0 && atomic_file_publish(&file->atomic, name) < 0)
		return fail(err, errno, "cannot write '%s'", file->path);
	return 0;
}

void export_close(struct export_file *file)
{
	int folder = file->atomic.folder;

	atomic_file_discard(&file->atomic);
	close_fd(&folder);
}

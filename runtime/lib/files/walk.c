#include "runtime/lib/files/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>

#include "runtime/lib/base/fd.h"

void walk_free(struct walk *walk)
{
	buffer_free(&walk->path);
}

int walk_cannot(struct walk *walk, const char *verb)
{
	return fail(walk->err, errno, "cannot %s '%.1000s'", verb,
		    walk->depth ? walk_path(walk) : ".");
}

static int visit(struct walk *walk, int folder, const struct dirent *entry)
{
	struct stat status = { .st_mode = (mode_t)DTTOIF(entry->d_type) };

	if ((!walk->types_suffice || entry->d_type == DT_UNKNOWN) &&
	    fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : walk_cannot(walk, "look at");
	return walk->visit(walk, folder, entry->d_name, &status);
}

int walk_enter(struct walk *walk, int parent, const char *name)
{
	size_t length = buffer_length(&walk->path);
	auto_dir DIR *dir = dir_open(parent, name);

	if (!dir)
		return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ?
			       0 :
			       walk_cannot(walk, "list");
	if (walk->depth == WALK_DEPTH_MAX)
		return fail(walk->err, 0,
			    "'%.200s...' is over %d folders deep; remove it, or pack it with tar",
			    walk_path(walk), WALK_DEPTH_MAX);
	for (const struct dirent *entry; (entry = dir_next(dir));) {
		if (length > 0)
			buffer_add_byte(&walk->path, '/');
		buffer_add_text(&walk->path, entry->d_name);
		walk->depth++;

		int result = visit(walk, dirfd(dir), entry);
		walk->depth--;
		buffer_truncate(&walk->path, length);
		if (result < 0)
			return -1;
	}
	return errno == 0 || errno == ENOENT ? 0 : walk_cannot(walk, "list");
}

int open_beneath(int root, const char *path, int flags)
{
	return file_open_resolving(root, *path ? path : ".", flags,
				   RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

mode_t mode_beneath(int root, const char *path)
{
	auto_fd int fd = unless_starved(open_beneath(root, path, O_PATH | O_NOFOLLOW));
	struct stat status;

	return fstat(fd, &status) < 0 ? 0 : status.st_mode;
}

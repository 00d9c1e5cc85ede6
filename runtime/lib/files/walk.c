#include "runtime/lib/files/walk.h"

#include <errno.h>
#include <linux/openat2.h>

#include "runtime/lib/base/fd.h"

void walk_free(struct walk *walk)
{
	buffer_free(&walk->path);
}

int walk_cannot(struct walk *walk, const char *verb)
{
	return fail(walk->err, errno, "cannot %s '%.1000s'", verb,
		    *walk_path(walk) ? walk_path(walk) : ".");
}

static int visit(struct walk *walk, int folder, const struct dirent *entry)
{
	struct stat status = { .st_mode = (mode_t)DTTOIF(entry->d_type) };

	if ((!walk->types_suffice || entry->d_type == DT_UNKNOWN) &&
	    fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : walk_cannot(walk, "look at");
	return walk->visit(walk, folder, entry->d_name, &status);
}

int walk_list(struct walk *walk, DIR *dir)
{
	size_t length = buffer_length(&walk->path);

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

int walk_enter(struct walk *walk, int parent, const char *name)
{
	auto_dir DIR *dir = dir_open(parent, name);

	if (!dir && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
		return 0;
	if (dir && walk->depth == WALK_DEPTH_MAX)
		return fail(walk->err, ERR_LIMIT,
			    "'%.200s...' is over %d folders deep; remove it, or pack it with tar",
			    walk_path(walk), WALK_DEPTH_MAX);
	return dir ? walk_list(walk, dir) : walk_cannot(walk, "list");
}

int open_beneath(int root, const char *path, int flags)
{
	return file_open_resolving(root, *path ? path : ".", flags,
				   RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

int mode_beneath(int root, const char *path, struct error *err)
{
	auto_fd int fd = open_beneath(root, path, O_PATH | O_NOFOLLOW);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return fail_if_shortage(-1, path, err);
	return (int)status.st_mode;
}

int read_optional(int opened, const char *path, size_t most, struct buffer *text, struct error *err)
{
	auto_fd int fd = opened;

	if (fd >= 0 && fd_read_all(fd, most, text) == 0)
		return 0;
	buffer_truncate(text, 0);
	return fail_if_shortage(-1, path, err);
}

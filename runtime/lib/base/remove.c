/*
 * Recursion stops at a fixed depth: a folder below that is moved up into the top one, and dealt
 * with in a later pass. So the stack and the descriptors stay bounded and ".." is never trusted.
 */
#include "runtime/lib/base/remove.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"

enum { DEPTH_MAX = 32, IDLE_PASSES_MAX = 100 };

struct removal {
	int top;
	unsigned long moved_up;
};

static void make_accessible(int parent, const char *name)
{
	auto_fd int folder = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder >= 0)
		chmod(fd_path(folder).text, S_IRWXU);
}

static int move_up(struct removal *removal, int parent, const char *name)
{
	char moved[48];

	do {
		snprintf(moved, sizeof(moved), ".deep-%lu", removal->moved_up++);
	} while (faccessat(removal->top, moved, F_OK, AT_SYMLINK_NOFOLLOW) == 0);
	return renameat(parent, name, removal->top, moved);
}

static int remove_folder(struct removal *removal, int parent, const char *name, int depth)
{
	struct stat status;

	if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	if ((status.st_mode & S_IRWXU) != S_IRWXU)
		make_accessible(parent, name);
	if (depth == DEPTH_MAX)
		return move_up(removal, parent, name);

	auto_dir DIR *dir = dir_open(parent, name);
	if (!dir)
		return -1;
	if (depth == 0)
		removal->top = dirfd(dir);
	for (const struct dirent *entry; (entry = dir_next(dir));) {
		bool is_folder = entry->d_type == DT_DIR;

		if (unlinkat(dirfd(dir), entry->d_name, is_folder ? AT_REMOVEDIR : 0) == 0)
			continue;
		if (is_folder || errno == EISDIR)
			if (remove_folder(removal, dirfd(dir), entry->d_name, depth + 1) == 0)
				continue;
		if (errno != ENOENT)
			return -1;
	}
	return unlinkat(parent, name, AT_REMOVEDIR);
}

int remove_tree(int parent, const char *name, struct error *err)
{
	struct removal removal = { 0 };

	/* A pass also falls short while the last processes of a killed sandbox still write. */
	for (int idle = 0; idle < IDLE_PASSES_MAX;) {
		unsigned long moved_up = removal.moved_up;

		if (remove_folder(&removal, parent, name, 0) == 0 || errno == ENOENT)
			return 0;
		if (errno != ENOTEMPTY)
			break;
		idle += removal.moved_up == moved_up;
	}
	return fail(err, errno, "cannot remove '%s'", name);
}

#include "runtime/lib/files/clone.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/json.h"
#include "runtime/lib/files/exclude.h"
#include "runtime/lib/files/extent.h"
#include "runtime/lib/files/walk.h"

enum { KEPT_MODE = ACCESSPERMS | S_ISVTX };

struct cloning {
	const struct cloner *cloner;
	int top, folder; /* of the copy; the second is the one in hand */
	json_t *linked;  /* by inode, where the copy has each file that has more names */
	bool reflinks;
};

static int copy_attributes(int from, int to)
{
	static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
	ssize_t length = flistxattr(from, NULL, 0) > 0 ? flistxattr(from, names, sizeof(names)) : 0;

	for (const char *name = names; name < names + length; name += strlen(name) + 1) {
		ssize_t size = span_starts(span_of(name), "user.") ?
				       fgetxattr(from, name, value, sizeof(value)) :
				       -1;

		if (size >= 0 && fsetxattr(to, name, value, (size_t)size, 0) < 0)
			return -1;
	}
	return 0;
}

static int copy_metadata(const struct cloning *cloning, int from, int to, const struct stat *status)
{
	const struct cloner *cloner = cloning->cloner;

	if ((cloner->is_exact && copy_attributes(from, to) < 0) ||
	    (cloner->owner.borrowed && fchown(to, cloner->owner.uid, cloner->owner.gid) < 0) ||
	    fchmod(to, status->st_mode & KEPT_MODE) < 0)
		return -1;
	return futimens(to, (struct timespec[]){ status->st_atim, status->st_mtim });
}

static int report_copied(struct walk *walk, const char *name, const struct stat *status, int copy)
{
	const struct cloning *cloning = walk->context;
	const struct cloner *cloner = cloning->cloner;

	if (cloner->copied && cloner->copied(cloner->context, walk_path(walk), status,
					     cloning->folder, name, copy) < 0)
		return walk_cannot(walk, "keep the original of");
	cloner->progress->files += !S_ISDIR(status->st_mode);
	cloner->progress->bytes += copy >= 0 ? (uint64_t)status->st_size : 0;
	progress_report(cloner->progress);
	return 0;
}

/* Returns whether it has made the name. If it cannot, the file is simply copied again. */
static bool link_again(struct walk *walk, const char *name, const struct stat *status)
{
	const struct cloning *cloning = walk->context;
	auto_free char *inode = xformat("%jx", (uintmax_t)status->st_ino);
	const char *first = json_text(cloning->linked, inode);

	if (!*first)
		json_object_set_new(cloning->linked, inode, json_string_nocheck(walk_path(walk)));
	return *first && linkat(cloning->top, first, cloning->folder, name, 0) == 0;
}

static int copy_file(struct walk *walk, int parent, const char *name, const struct stat *listed)
{
	struct cloning *cloning = walk->context;
	struct stat status;

	if (cloning->cloner->is_exact && listed->st_nlink > 1 && link_again(walk, name, listed))
		return report_copied(walk, name, listed, -1);

	auto_fd int from = openat(parent, name, OPEN_UNTRUSTED);
	if (from < 0 || fstat(from, &status) < 0)
		return errno == ENOENT ? 0 : walk_cannot(walk, "read");

	auto_fd int to = openat(cloning->folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	cloning->reflinks = to >= 0 && cloning->reflinks && ioctl(to, FICLONE, from) == 0;
	if (to < 0 ||
	    (!cloning->reflinks &&
	     extent_copy((struct extent){ from, 0, (uint64_t)status.st_size }, to, 0) < 0) ||
	    copy_metadata(cloning, from, to, &status) < 0)
		return walk_cannot(walk, "copy");
	return report_copied(walk, name, &status, to);
}

static int copy_other(struct walk *walk, int parent, const char *name, const struct stat *status)
{
	const struct cloning *cloning = walk->context;
	struct identity owner = cloning->cloner->owner;
	char target[PATH_MAX] = "";
	int made = -1;

	if (!S_ISLNK(status->st_mode))
		made = mknodat(cloning->folder, name, status->st_mode & (S_IFMT | KEPT_MODE), 0);
	else if (readlinkat(parent, name, target, sizeof(target) - 1) >= 0)
		made = symlinkat(target, cloning->folder, name);
	if (made < 0 || (owner.borrowed && fchownat(cloning->folder, name, owner.uid, owner.gid,
						    AT_SYMLINK_NOFOLLOW) < 0))
		return walk_cannot(walk, "copy");
	utimensat(cloning->folder, name, (struct timespec[]){ status->st_atim, status->st_mtim },
		  AT_SYMLINK_NOFOLLOW);
	return report_copied(walk, name, status, -1);
}

static int fill_folder(struct walk *walk, int parent, const char *name, int to, bool takes_mode)
{
	struct cloning *cloning = walk->context;
	auto_fd int from = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	int outer = cloning->folder;
	struct stat status;

	if (from < 0 || fstat(from, &status) < 0)
		return walk_cannot(walk, "list");
	cloning->folder = to;

	int result = walk_enter(walk, from, ".");
	cloning->folder = outer;
	if (result == 0 && takes_mode && copy_metadata(cloning, from, to, &status) < 0)
		return walk_cannot(walk, "copy");
	return result;
}

static int copy_folder(struct walk *walk, int parent, const char *name, const struct stat *status)
{
	const struct cloning *cloning = walk->context;
	auto_fd int to = mkdirat(cloning->folder, name, 0700) < 0 && errno != EEXIST ?
				 -1 :
				 openat(cloning->folder, name,
					O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (to < 0)
		return walk_cannot(walk, "copy");
	return fill_folder(walk, parent, name, to, true) < 0 ?
		       -1 :
		       report_copied(walk, name, status, -1);
}

static int visit(struct walk *walk, int parent, const char *name, const struct stat *status)
{
	const struct cloner *cloner = ((const struct cloning *)walk->context)->cloner;
	const char *avoided = avoided_why(cloner->avoided, status);
	bool is_whiteout = S_ISCHR(status->st_mode) && status->st_rdev == 0;

	if (cloner->leaves_out &&
	    cloner->leaves_out(cloner->context, walk_path(walk), name, S_ISDIR(status->st_mode)))
		return 0;
	if (cloner->excluded &&
	    exclude_matches(cloner->excluded, walk_path(walk), name, S_ISDIR(status->st_mode)))
		cloner->progress->skipped++;
	else if (S_ISREG(status->st_mode))
		return copy_file(walk, parent, name, status);
	else if (S_ISDIR(status->st_mode) && !avoided)
		return copy_folder(walk, parent, name, status);
	else if (S_ISLNK(status->st_mode) ||
		 (cloner->is_exact && (S_ISFIFO(status->st_mode) || is_whiteout)))
		return copy_other(walk, parent, name, status);
	else if (cloner->warn)
		cloner->warn(walk_path(walk), avoided ? avoided : "it is a socket, pipe or device");
	return 0;
}

int clone_tree(const struct cloner *cloner, int from, const char *name, int to, struct error *err)
{
	json_auto_t *linked = must(json_object());
	struct cloning cloning = { cloner, to, to, linked, .reflinks = true };
	auto_walk struct walk walk = { visit, &cloning, err };

	return fill_folder(&walk, from, name, to, cloner->is_exact);
}

#include "runtime/confined/image/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/confined/image/location.h"
#include "runtime/lib/base/fd.h"

enum { KEPT_BITS = S_ISVTX | 0777 };
enum { LEFT_OUT_MAX = 16384 }; /* remembered, so that a hard link to one is left out too */

int tree_make(struct tree *tree, int parent, const char *name, uint64_t most, struct error *err)
{
	if (mkdirat(parent, name, 0755) < 0 ||
	    (tree->root = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return fail(err, errno, "cannot make a folder to unpack into");
	tree->budget = (struct budget){ tree->root, most };
	tree->left_out = must(json_object());
	return 0;
}

void tree_close(struct tree *tree)
{
	close_fd(&tree->root);
	json_decref(take_pointer(&tree->claims));
	json_decref(take_pointer(&tree->left_out));
}

static int write_piece(int file, struct span piece, off_t offset, off_t end)
{
	return offset != end && lseek(file, offset, SEEK_SET) < 0 ? -1 : fd_write_all(file, piece);
}

static int put_file(struct tree *tree, const struct location *at, const struct entry *entry,
		    struct error *err)
{
	auto_fd int file = openat(at->folder, at->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				  (entry->mode & KEPT_BITS) | S_IRUSR | S_IWUSR);
	off_t offset, end = 0;
	struct span piece;
	int more;

	if (file < 0)
		return fail(err, errno, "cannot make it");
	while ((more = entry->read(entry->reader, &piece, &offset, err)) > 0) {
		if (piece.length == 0)
			continue;

		/* After a hole even one byte takes a block, as an entry does. */
		if (budget_charge(&tree->budget, offset != end, piece.length, err) < 0)
			return -1;
		if (write_piece(file, piece, offset, end) < 0)
			return fail(err, errno, "cannot write it");
		end = offset + (off_t)piece.length;
	}
	if (more == 0 && end < entry->size && ftruncate(file, entry->size) < 0)
		return fail(err, errno, "cannot write it");
	return more;
}

static int put_folder(const struct location *at, const struct entry *entry, struct error *err)
{
	auto_fd int folder = -1;

	if ((mkdirat(at->folder, at->name, S_IRWXU) < 0 && errno != EEXIST) ||
	    (folder = openat(at->folder, at->name,
			     O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0 ||
	    fchmod(folder, (entry->mode & KEPT_BITS) | S_IRWXU) < 0)
		return fail(err, errno, "cannot make it");
	return 0;
}

/* tar writes a file that it is given twice as a link to itself. */
static int put_hard_link(struct tree *tree, const struct location *at, const struct entry *entry,
			 struct error *err)
{
	auto_location struct location target = LOCATION_CLOSED;

	if (location_resolve(tree, entry->target, false, &target, err) < 0)
		return fail_within(err, "cannot link it to '%.200s'", entry->target);
	if (target.status.st_ino == at->status.st_ino && strcmp(target.name, at->name) == 0)
		return 0;
	if (location_clear(at, err) < 0)
		return -1;
	if (linkat(target.folder, target.name, at->folder, at->name, 0) == 0)
		return 0;
	if (errno == ENOENT && json_object_get(tree->left_out, entry->target))
		return 0;
	return fail(err, errno, "cannot link it to '%.200s'", entry->target);
}

static int put_by_type(struct tree *tree, const struct location *at, const struct entry *entry,
		       struct error *err)
{
	mode_t pipe_mode = S_IFIFO | (entry->mode & KEPT_BITS) | S_IRUSR | S_IWUSR;
	struct stat old;
	int made = 0;

	if (strcmp(at->name, ".") == 0 && !S_ISDIR(entry->mode))
		return fail(err, ERR_INVALID, "only a folder can have that name");
	if ((entry->mode & S_IFMT) == 0)
		return put_hard_link(tree, at, entry, err);
	if (fstatat(at->folder, at->name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
	    !(S_ISDIR(old.st_mode) && S_ISDIR(entry->mode)) && location_clear(at, err) < 0)
		return -1;
	switch (entry->mode & S_IFMT) {
	case S_IFREG:
		return put_file(tree, at, entry, err);
	case S_IFDIR:
		return put_folder(at, entry, err);
	case S_IFLNK:
		made = symlinkat(entry->target, at->folder, at->name);
		break;
	case S_IFIFO:
		made = mknodat(at->folder, at->name, pipe_mode, 0);
		break;
	default:
		if (json_object_size(tree->left_out) < LEFT_OUT_MAX)
			json_object_set_new_nocheck(tree->left_out, entry->path, json_true());
	}
	return made < 0 ? fail(err, errno, "cannot make it") : 0;
}

int tree_put(struct tree *tree, const struct entry *entry, struct error *err)
{
	const struct timespec times[] = { entry->modified, entry->modified };
	auto_location struct location at = LOCATION_CLOSED;

	if (budget_charge(&tree->budget, 1, 0, err) < 0 ||
	    location_resolve(tree, entry->path, true, &at, err) < 0 ||
	    put_by_type(tree, &at, entry, err) < 0)
		return fail_within(err, "'%.200s'", entry->path);
	location_claim(tree, &at);
	location_keep_time(&at);
	if (entry->mode & S_IFMT)
		utimensat(at.folder, at.name, times, AT_SYMLINK_NOFOLLOW);
	return 0;
}

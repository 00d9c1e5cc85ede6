#include "runtime/confined/image/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/files/walk.h"

enum { PIECE_MAX = 256 * 1024 };

struct copy {
	struct tree *tree;
	const struct stat *avoided;
	struct digest digest;
	json_t *first_names; /* of the files that have several, by inode */
	char *piece;

	int file; /* the one in hand */
	off_t offset, size;
};

static void copy_free(struct copy *copy)
{
	digest_free(&copy->digest);
	json_decref(copy->first_names);
	free(copy->piece);
}

/* A file that grows meanwhile is copied as long as it was. */
static int read_piece(void *reader, struct span *piece, off_t *offset, struct error *err)
{
	struct copy *copy = reader;
	off_t data = lseek(copy->file, copy->offset, SEEK_DATA);

	if (data < 0)
		data = errno == ENXIO ? copy->size : copy->offset;
	if (data >= copy->size)
		return 0;

	off_t hole = lseek(copy->file, data, SEEK_HOLE);
	off_t end = hole > data && hole < copy->size ? hole : copy->size;
	ssize_t got =
		pread(copy->file, copy->piece, smaller(PIECE_MAX, (size_t)(end - data)), data);
	if (got < 0)
		return fail(err, errno, "cannot read it");

	auto_free char *heading = xformat("piece %ld %zd\n", data, got);
	*piece = (struct span){ copy->piece, (size_t)got };
	*offset = data;
	copy->offset = data + got;
	digest_add(&copy->digest, span_of(heading));
	digest_add(&copy->digest, *piece);
	return got > 0;
}

static int put(struct copy *copy, const char *path, const struct stat *status, const char *target,
	       struct error *err)
{
	off_t size = S_ISREG(status->st_mode) ? status->st_size : 0;
	struct entry entry = { path, status->st_mode, target, status->st_mtim,
			       size, read_piece,      copy };
	auto_free char *heading =
		xformat("entry %o %ld.%ld %ld %zu:%s %zu:%s\n", entry.mode, entry.modified.tv_sec,
			entry.modified.tv_nsec, size, strlen(path), path, strlen(target), target);

	digest_add(&copy->digest, span_of(heading));
	return tree_put(copy->tree, &entry, err);
}

static int cannot_read(const char *path, struct error *err)
{
	return fail(err, errno, "cannot read '%.1000s'", path);
}

static int copy_file(struct copy *copy, int parent, const char *name, const char *path,
		     struct error *err)
{
	auto_fd int file = openat(parent, name, OPEN_UNTRUSTED);
	struct stat status;

	if (file < 0 || fstat(file, &status) < 0)
		return cannot_read(path, err);
	if (status.st_nlink > 1) {
		auto_free char *inode = xformat("%lx %lx", status.st_dev, status.st_ino);
		const char *first = json_text(copy->first_names, inode);

		if (*first)
			return put(copy, path, &(struct stat){ 0 }, first, err);
		json_object_set_new(copy->first_names, inode, json_string_nocheck(path));
	}
	copy->file = file;
	copy->offset = 0;
	copy->size = status.st_size;
	return put(copy, path, &status, "", err);
}

/* A folder stays, empty, and a file is left out. A dead network mount is not asked which it is. */
static int copy_mount_point(struct copy *copy, int parent, const char *name, const char *path,
			    struct error *err)
{
	int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC;
	struct statx mounted;

	if (statx(parent, name, flags, STATX_TYPE, &mounted) == 0 && !S_ISDIR(mounted.stx_mode))
		return 0;
	return put(copy, path, &(struct stat){ .st_mode = S_IFDIR | 0755 }, "", err);
}

static int copy_folder(struct copy *copy, int folder, const char *path, struct error *err);

static int copy_entry(struct copy *copy, int parent, const char *name, const char *path,
		      struct error *err)
{
	auto_fd int found = file_open_resolving(parent, name, O_PATH | O_NOFOLLOW, RESOLVE_NO_XDEV);
	char target[PATH_MAX] = "";
	struct stat status;

	if (found < 0 && errno == EXDEV)
		return copy_mount_point(copy, parent, name, path, err);
	if (found < 0 && errno == ENOENT) /* it was removed since it was listed */
		return 0;
	if (found < 0 || fstat(found, &status) < 0 ||
	    (S_ISLNK(status.st_mode) && readlinkat(found, "", target, sizeof(target) - 1) < 0))
		return cannot_read(path, err);
	if (status.st_dev == copy->avoided->st_dev && status.st_ino == copy->avoided->st_ino)
		return 0;
	if (S_ISREG(status.st_mode))
		return copy_file(copy, parent, name, path, err);
	if (put(copy, path, &status, target, err) < 0)
		return -1;
	return S_ISDIR(status.st_mode) ? copy_folder(copy, found, path, err) : 0;
}

/* One descriptor stays open for each level, and the tree bounds the levels. */
static int copy_folder(struct copy *copy, int folder, const char *path, struct error *err)
{
	auto_strings struct strings names = { 0 };
	auto_dir DIR *dir = dir_open(folder, ".");

	for (const struct dirent *entry; dir && (entry = dir_next(dir));)
		strings_add(&names, entry->d_name);
	if (!dir || errno != 0)
		return cannot_read(path, err);
	close_dir(&dir);
	strings_sort(&names);
	for (size_t i = 0; i < names.count; i++) {
		auto_free char *inner = xformat("%s/%s", path, names.items[i]);

		if (copy_entry(copy, folder, names.items[i], inner, err) < 0)
			return -1;
	}
	return 0;
}

int folder_copy(int source, const struct stat *avoided, struct tree *tree,
		struct digits *ret_digest, struct error *err)
{
	cleanup_with(copy_free) struct copy copy = {
		tree,
		avoided,
		.first_names = must(json_object()),
		.piece = xcalloc(1, PIECE_MAX),
	};

	if (digest_begin(&copy.digest, NULL, err) < 0 ||
	    copy_entry(&copy, source, ".", ".", err) < 0)
		return -1;
	return digest_end(&copy.digest, ret_digest, err);
}

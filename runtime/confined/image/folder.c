#include "runtime/confined/image/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <unistd.h>

#include "runtime/confined/image/location.h"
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

	const struct upper *upper; /* while a sandbox's layer is copied */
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

/*
 * Where a file of a layer holds the sandbox's CA, *file and *status become those of a copy without
 * it. Returns 1, or 0 if nothing else is in the file.
 */
static int drop_authority(const struct upper *upper, int *file, struct stat *status)
{
	auto_buffer struct buffer rest = { 0 };
	int has_authority = upper_strip_authority(upper, *file, status, &rest);

	if (has_authority <= 0)
		return has_authority < 0 ? -1 : 1;
	close_fd(file);
	*file = fd_seal(buffer_span(&rest));
	status->st_size = (off_t)buffer_length(&rest);
	return *file < 0 ? -1 : status->st_size > 0;
}

static int copy_file(struct copy *copy, int parent, const char *name, const char *path,
		     struct error *err)
{
	auto_fd int file = openat(parent, name, OPEN_UNTRUSTED);
	struct stat status;

	if (file < 0 || fstat(file, &status) < 0)
		return cannot_read(path, err);

	int is_kept = copy->upper ? drop_authority(copy->upper, &file, &status) : 1;
	if (is_kept <= 0)
		return is_kept < 0 ? cannot_read(path, err) : 0;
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

/* Removes what the tree has at `path`: all of it, or with `if_empty` only an empty folder. */
static int remove_from_tree(struct copy *copy, const char *path, bool if_empty, struct error *err)
{
	auto_location struct location at = LOCATION_CLOSED;
	auto_free char *heading = xformat("remove %d %zu:%s\n", if_empty, strlen(path), path);

	digest_add(&copy->digest, span_of(heading));
	if (location_resolve(copy->tree, path, false, &at, err) < 0 ||
	    (!if_empty && location_clear(&at, err) < 0))
		return fail_within(err, "'%.200s'", path);
	if (if_empty)
		unlinkat(at.folder, at.name, AT_REMOVEDIR);
	location_keep_time(&at);
	return 0;
}

/* Anything of a layer's but its top and its files. `path` is "." and then an absolute one. */
static int copy_over(struct copy *copy, int parent, const char *name, const char *path,
		     const struct stat *status, const char *target, struct error *err)
{
	int hides = upper_hides(parent, name, status);
	bool is_folder = S_ISDIR(status->st_mode);

	if (hides < 0)
		return cannot_read(path, err);
	if (hides && remove_from_tree(copy, path, false, err) < 0)
		return -1;
	if (!is_folder)
		return hides ? 0 : put(copy, path, status, target, err);

	/* The folders on the way to a grant would tell where that lay on the host. */
	int had = upper_leads_to_left_out(copy->upper, path + 1) ?
			  mode_beneath(copy->tree->root, path, err) :
			  1;
	auto_fd int folder = had < 0 ? -1 : openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (folder < 0)
		return cannot_read(path, err);
	if (put(copy, path, status, "", err) < 0 || copy_folder(copy, folder, path, err) < 0)
		return -1;
	return had ? 0 : remove_from_tree(copy, path, true, err);
}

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
	if (copy->upper ? upper_leaves_out(copy->upper, path + 1, target) :
			  status.st_dev == copy->avoided->st_dev &&
				  status.st_ino == copy->avoided->st_ino)
		return 0;
	if (S_ISREG(status.st_mode))
		return copy_file(copy, parent, name, path, err);
	if (copy->upper)
		return copy_over(copy, parent, name, path, &status, target, err);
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

static int copy_begin(struct copy *copy, int source, struct error *err)
{
	copy->first_names = must(json_object());
	copy->piece = xcalloc(1, PIECE_MAX);
	return digest_begin(&copy->digest, NULL, err) < 0 ? -1 :
							    copy_entry(copy, source, ".", ".", err);
}

int folder_copy(int source, const struct stat *avoided, struct tree *tree,
		struct digits *ret_digest, struct error *err)
{
	cleanup_with(copy_free) struct copy copy = { tree, avoided };

	return copy_begin(&copy, source, err) < 0 ? -1 : digest_end(&copy.digest, ret_digest, err);
}

int folder_flatten(int base, int layer, const struct upper *upper, struct tree *tree,
		   struct digits *ret_digest, struct error *err)
{
	cleanup_with(copy_free) struct copy copy = { tree, &(struct stat){ 0 } };
	/* The image's ID stands for its variables too, which the new one takes over. */
	auto_free char *heading = xformat("layer over %s\n", upper->image_id);

	if (copy_begin(&copy, base, err) < 0)
		return -1;
	digest_add(&copy.digest, span_of(heading));
	copy.upper = upper;
	return copy_folder(&copy, layer, ".", err) < 0 ? -1 :
							 digest_end(&copy.digest, ret_digest, err);
}

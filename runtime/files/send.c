#include "runtime/files/send.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/fd.h"
#include "runtime/base/path.h"

struct walk {
	struct sender *sender;
	struct wire *wire;
	struct buffer path; /* of the entry in hand, for patterns and messages */
	size_t root_length;
	size_t unreadable;
	struct error *err;
};

static int cannot(struct walk *walk, const char *verb)
{
	return fail(walk->err, errno, "cannot %s '%s'", verb, buffer_text(&walk->path));
}

static int leave_out(struct walk *walk, int depth, const char *why)
{
	if (depth == 0)
		return fail(walk->err, 0, "cannot copy '%s': %s", buffer_text(&walk->path), why);
	walk->sender->warn(buffer_text(&walk->path), why);
	return 0;
}

/* As with cp, the rest is still copied. What was removed since it was listed is not missed. */
static int cannot_open(struct walk *walk, int depth)
{
	if (depth == 0 || (errno != EACCES && errno != ENOENT))
		return cannot(walk, "read");
	if (errno == ENOENT)
		return 0;
	walk->unreadable++;
	return leave_out(walk, depth, "it cannot be read");
}

/* Sends the hole at `offset`, if there is one. Yields where its data starts and ends. */
static int skip_hole(struct walk *walk, int file, off_t size, off_t *offset, off_t *data_end)
{
	off_t data = lseek(file, *offset, SEEK_DATA);

	if (data < 0)
		data = errno == ENXIO && size > *offset ? size : *offset;
	*data_end = lseek(file, data, SEEK_HOLE);
	if (*data_end <= data)
		*data_end = INT64_MAX;
	if (data > *offset)
		wire_put_mark(walk->wire, RECORD_HOLE, (uint64_t)(data - *offset));
	*offset = data;
	return lseek(file, data, SEEK_SET) < 0 ? cannot(walk, "read") : 0;
}

/* A file that grows meanwhile is sent as long as it was. One of size 0 may be /proc's, and is read.
 */
static int send_contents(struct walk *walk, int file, const struct stat *status)
{
	off_t end = status->st_size > 0 ? status->st_size : INT64_MAX;
	bool sparse = status->st_blocks * 512 < status->st_size;
	off_t data_end = sparse ? 0 : end;

	for (off_t offset = 0; offset < end;) {
		if (offset == data_end && skip_hole(walk, file, end, &offset, &data_end) < 0)
			return -1;
		if (offset >= end)
			break;

		ssize_t got = wire_put_data(walk->wire, file,
					    (size_t)((data_end < end ? data_end : end) - offset));
		if (got < 0)
			return cannot(walk, "read");
		if (got == 0)
			break;
		offset += got;
		if (wire_flush(walk->wire, false, walk->err) < 0)
			return -1;
	}
	wire_put_mark(walk->wire, RECORD_END, 0);
	return 0;
}

static int send_file(struct walk *walk, int parent, const char *name, int depth)
{
	auto_fd int file =
		openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (file < 0 || fstat(file, &status) < 0)
		return cannot_open(walk, depth);
	if (!S_ISREG(status.st_mode))
		return leave_out(walk, depth, "it changed while it was copied");
	wire_put_entry(walk->wire, RECORD_FILE, depth ? name : "", &status, span_of(""));
	return send_contents(walk, file, &status);
}

static int send_link(struct walk *walk, int parent, const char *name, int depth)
{
	char target[PATH_MAX];
	struct stat status;
	ssize_t length = readlinkat(parent, name, target, sizeof(target));

	if (length < 0 || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return cannot_open(walk, depth);
	wire_put_entry(walk->wire, RECORD_LINK, depth ? name : "", &status,
		       (struct span){ target, (size_t)length });
	return 0;
}

static bool is_excluded(struct walk *walk, const char *name, bool is_folder)
{
	const struct strings *patterns = &walk->sender->excluded;

	for (size_t i = 0; i < patterns->count; i++) {
		struct span text = span_of(patterns->items[i]);
		bool folders_only = span_ends(text, "/");
		auto_free char *pattern = span_dup(span_first(text, text.length - folders_only));
		const char *beneath = buffer_text(&walk->path) + walk->root_length;
		const char *loose = span_starts(text, "**/") ? pattern + 3 : pattern;

		if (folders_only && !is_folder)
			continue;
		if (!strchr(loose, '/') ? fnmatch(loose, name, 0) == 0 :
		    *beneath            ? fnmatch(pattern, beneath + (*pattern != '/'), 0) == 0 :
					  false)
			return true;
	}
	return false;
}

static int send_entry(struct walk *walk, int parent, const char *name, int type, int depth);

static int send_folder(struct walk *walk, int parent, const char *name, int depth)
{
	const struct stat *avoided = walk->sender->avoided;
	auto_dir DIR *dir = dir_open(parent, name);
	size_t length = buffer_length(&walk->path);
	struct stat status;

	if (!dir || fstat(dirfd(dir), &status) < 0)
		return cannot_open(walk, depth);
	if (avoided && status.st_dev == avoided->st_dev && status.st_ino == avoided->st_ino)
		return leave_out(walk, depth, "it is Cordon's own state");
	if (depth == WIRE_DEPTH_MAX)
		return fail(walk->err, 0, "'%.200s...' is over %d folders deep; pack it with tar",
			    buffer_text(&walk->path), WIRE_DEPTH_MAX);
	wire_put_entry(walk->wire, RECORD_FOLDER, depth ? name : "", &status, span_of(""));
	for (const struct dirent *entry; (entry = dir_next(dir));) {
		buffer_printf(&walk->path, "/%s", entry->d_name);
		if (send_entry(walk, dirfd(dir), entry->d_name, entry->d_type, depth + 1) < 0)
			return -1;
		buffer_truncate(&walk->path, length);
	}
	if (errno != 0)
		return cannot(walk, "list");
	wire_put_mark(walk->wire, RECORD_END, 0);
	return 0;
}

static int send_entry(struct walk *walk, int parent, const char *name, int type, int depth)
{
	struct stat status;

	if (wire_flush(walk->wire, false, walk->err) < 0)
		return -1;
	if (type == DT_UNKNOWN) {
		if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			return cannot_open(walk, depth);
		type = (int)IFTODT(status.st_mode);
	}

	auto_free char *leaf = depth == 0 ? path_leaf(name) : NULL;
	if (is_excluded(walk, leaf ? leaf : name, type == DT_DIR)) {
		walk->wire->progress->skipped++;
		return depth > 0 ? 0 : leave_out(walk, 0, "the policy's 'exclude' names it");
	}
	switch (type) {
	case DT_REG:
		return send_file(walk, parent, name, depth);
	case DT_DIR:
		return send_folder(walk, parent, name, depth);
	case DT_LNK:
		return send_link(walk, parent, name, depth);
	default:
		return leave_out(walk, depth, "it is a socket, pipe or device");
	}
}

int send_tree(struct sender *sender, const char *path, struct error *err)
{
	struct walk walk = { sender, &sender->wire, .root_length = strlen(path), .err = err };

	buffer_add_text(&walk.path, path);

	int result = send_entry(&walk, AT_FDCWD, path, DT_UNKNOWN, 0);
	buffer_free(&walk.path);
	if (result < 0 || wire_flush(&sender->wire, true, err) < 0)
		return -1;
	if (walk.unreadable > 0)
		return fail(err, 0, "the rest of '%s' was copied, but %zu in it could not be read",
			    path, walk.unreadable);
	return 0;
}

#include "runtime/lib/files/send.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/exclude.h"
#include "runtime/lib/files/walk.h"

struct packing {
	struct sender *sender;
	struct wire *wire;
	struct buffer path; /* of the entry in hand, for patterns and messages */
	size_t root_length;
	size_t unreadable;
	struct error *err;
};

static int cannot(struct packing *packing, const char *verb)
{
	return fail(packing->err, errno, "cannot %s '%s'", verb, buffer_text(&packing->path));
}

static int leave_out(struct packing *packing, int depth, const char *why)
{
	if (depth == 0)
		return fail(packing->err, 0, "cannot copy '%s': %s", buffer_text(&packing->path),
			    why);
	if (packing->sender->warn)
		packing->sender->warn(buffer_text(&packing->path), why);
	return 0;
}

/* As with cp, the rest is still copied. What was removed since it was listed is not missed. */
static int cannot_open(struct packing *packing, int depth)
{
	if (depth == 0 || (errno != EACCES && errno != ENOENT))
		return cannot(packing, "read");
	if (errno == ENOENT)
		return 0;
	packing->unreadable++;
	return leave_out(packing, depth, "it cannot be read");
}

/* Sends the hole at `offset`, if there is one. Yields where its data starts and ends. */
static int skip_hole(struct packing *packing, int file, off_t size, off_t *offset, off_t *data_end)
{
	off_t data = lseek(file, *offset, SEEK_DATA);

	if (data < 0)
		data = errno == ENXIO && size > *offset ? size : *offset;
	*data_end = lseek(file, data, SEEK_HOLE);
	if (*data_end <= data)
		*data_end = INT64_MAX;
	if (data > *offset)
		wire_put_mark(packing->wire, RECORD_HOLE, (uint64_t)(data - *offset));
	*offset = data;
	return lseek(file, data, SEEK_SET) < 0 ? cannot(packing, "read") : 0;
}

/*
 * A file that grows meanwhile is sent as long as it was. One of size 0 may be /proc's, and is
 * read.
 */
static int send_contents(struct packing *packing, int file, const struct stat *status)
{
	off_t end = status->st_size > 0 ? status->st_size : INT64_MAX;
	bool sparse = status->st_blocks * 512 < status->st_size;
	off_t data_end = sparse ? 0 : end;

	for (off_t offset = 0; offset < end;) {
		if (offset == data_end && skip_hole(packing, file, end, &offset, &data_end) < 0)
			return -1;
		if (offset >= end)
			break;

		ssize_t got = wire_put_data(packing->wire, file,
					    (size_t)((data_end < end ? data_end : end) - offset));
		if (got < 0)
			return cannot(packing, "read");
		if (got == 0)
			break;
		offset += got;
		if (wire_flush(packing->wire, false, packing->err) < 0)
			return -1;
	}
	wire_put_mark(packing->wire, RECORD_END, 0);
	return 0;
}

static int send_file(struct packing *packing, int parent, const char *name, int depth)
{
	auto_fd int file = openat(parent, name, OPEN_UNTRUSTED);
	struct stat status;

	if (file < 0 || fstat(file, &status) < 0)
		return cannot_open(packing, depth);
	if (!S_ISREG(status.st_mode))
		return leave_out(packing, depth, "it changed while it was copied");
	wire_put_entry(packing->wire, RECORD_FILE, depth ? name : "", &status, span_of(""));
	return send_contents(packing, file, &status);
}

static int send_link(struct packing *packing, int parent, const char *name, int depth)
{
	char target[PATH_MAX];
	struct stat status;
	ssize_t length = readlinkat(parent, name, target, sizeof(target));

	if (length < 0 || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return cannot_open(packing, depth);
	wire_put_entry(packing->wire, RECORD_LINK, depth ? name : "", &status,
		       (struct span){ target, (size_t)length });
	return 0;
}

static int send_entry(struct packing *packing, int parent, const char *name, int type, int depth);

static int send_folder(struct packing *packing, int parent, const char *name, int depth)
{
	auto_dir DIR *dir = dir_open(parent, name);
	size_t length = buffer_length(&packing->path);
	struct stat status;

	if (!dir || fstat(dirfd(dir), &status) < 0)
		return cannot_open(packing, depth);

	const char *avoided = avoided_why(packing->sender->avoided, &status);
	if (avoided)
		return leave_out(packing, depth, avoided);
	if (depth == WIRE_DEPTH_MAX)
		return fail(packing->err, 0,
			    "'%.200s...' is over %d folders deep; pack it with tar",
			    buffer_text(&packing->path), WIRE_DEPTH_MAX);
	wire_put_entry(packing->wire, RECORD_FOLDER, depth ? name : "", &status, span_of(""));
	for (const struct dirent *entry; (entry = dir_next(dir));) {
		buffer_printf(&packing->path, "/%s", entry->d_name);
		if (send_entry(packing, dirfd(dir), entry->d_name, entry->d_type, depth + 1) < 0)
			return -1;
		buffer_truncate(&packing->path, length);
	}
	if (errno != 0)
		return cannot(packing, "list");
	wire_put_mark(packing->wire, RECORD_END, 0);
	return 0;
}

static int send_entry(struct packing *packing, int parent, const char *name, int type, int depth)
{
	struct stat status;

	if (wire_flush(packing->wire, false, packing->err) < 0)
		return -1;
	if (type == DT_UNKNOWN) {
		if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			return cannot_open(packing, depth);
		type = (int)IFTODT(status.st_mode);
	}

	auto_free char *leaf = depth == 0 ? path_leaf(name) : NULL;
	const char *beneath = buffer_text(&packing->path) + packing->root_length + (depth > 0);
	if (exclude_matches(&packing->sender->excluded, beneath, leaf ? leaf : name,
			    type == DT_DIR)) {
		packing->wire->progress->skipped++;
		return depth > 0 ? 0 : leave_out(packing, 0, "the policy's 'exclude' names it");
	}

	struct sieve *sieve = depth > 0 ? packing->sender->sieve : NULL;
	int caught = sieve ? sieve_catches(sieve, beneath, type == DT_DIR, packing->err) : 0;
	if (caught != 0)
		return caught < 0 ? -1 : 0;
	switch (type) {
	case DT_REG:
		return send_file(packing, parent, name, depth);
	case DT_DIR:
		return send_folder(packing, parent, name, depth);
	case DT_LNK:
		return send_link(packing, parent, name, depth);
	default:
		return leave_out(packing, depth, "it is a socket, pipe or device");
	}
}

int send_tree(struct sender *sender, const char *path, struct error *err)
{
	struct packing packing = { sender, &sender->wire, .root_length = strlen(path), .err = err };

	sender->is_partial = false;
	buffer_add_text(&packing.path, path);

	int result = send_entry(&packing, AT_FDCWD, path, DT_UNKNOWN, 0);
	buffer_free(&packing.path);
	if (result < 0 || wire_flush(&sender->wire, true, err) < 0)
		return -1;
	sender->is_partial = packing.unreadable > 0;
	if (sender->is_partial)
		return fail(err, 0, "the rest of '%s' was copied, but %zu in it could not be read",
			    path, packing.unreadable);
	return 0;
}

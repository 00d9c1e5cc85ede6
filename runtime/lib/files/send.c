#include "runtime/lib/files/send.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/exclude.h"
#include "runtime/lib/files/ignore_filter.h"
#include "runtime/lib/files/walk.h"

struct packing {
	struct sender *sender;
	struct ignore_filter filter;
	size_t root_length; /* of the walk's path, which starts with the root's */
	size_t unreadable;
};

static int leave_out(struct walk *walk, enum error_kind kind, const char *why)
{
	const struct packing *packing = walk->context;

	if (walk->depth == 0)
		return fail(walk->err, kind, "cannot copy '%s': %s", walk_path(walk), why);
	if (packing->sender->warn)
		packing->sender->warn(walk_path(walk), why);
	return 0;
}

/* As with cp, the rest is still copied. What was removed since it was listed is not missed. */
static int cannot_open(struct walk *walk)
{
	struct packing *packing = walk->context;

	if (walk->depth == 0 || (errno != EACCES && errno != ENOENT))
		return walk_cannot(walk, "read");
	if (errno == ENOENT)
		return 0;
	packing->unreadable++;
	return leave_out(walk, ERR_DENIED, "it cannot be read");
}

/* Sends the hole at `offset`, if there is one. Yields where its data starts and ends. */
static int skip_hole(struct wire *wire, int file, off_t size, off_t *offset, off_t *data_end)
{
	off_t data = lseek(file, *offset, SEEK_DATA);

	if (data < 0)
		data = errno == ENXIO && size > *offset ? size : *offset;
	*data_end = lseek(file, data, SEEK_HOLE);
	if (*data_end <= data)
		*data_end = INT64_MAX;
	if (data > *offset)
		wire_put_mark(wire, RECORD_HOLE, (uint64_t)(data - *offset));
	*offset = data;
	return lseek(file, data, SEEK_SET) < 0 ? -1 : 0;
}

/* What a file gains meanwhile is not sent, unless its size was 0, as those in /proc have. */
static int send_contents(struct walk *walk, struct wire *wire, int file, const struct stat *status)
{
	off_t end = status->st_size > 0 ? status->st_size : INT64_MAX;
	bool sparse = status->st_blocks * 512 < status->st_size;
	off_t data_end = sparse ? 0 : end;

	for (off_t offset = 0; offset < end;) {
		if (offset == data_end && skip_hole(wire, file, end, &offset, &data_end) < 0)
			return walk_cannot(walk, "read");
		if (offset >= end)
			break;

		ssize_t got = wire_put_data(wire, file,
					    (size_t)((data_end < end ? data_end : end) - offset));
		if (got < 0)
			return walk_cannot(walk, "read");
		if (got == 0)
			break;
		offset += got;
		if (wire_flush(wire, false, walk->err) < 0)
			return -1;
	}
	wire_put_mark(wire, RECORD_END, 0);
	return 0;
}

static int send_file(struct walk *walk, struct wire *wire, int parent, const char *name)
{
	auto_fd int file = openat(parent, name, OPEN_UNTRUSTED);
	struct stat status;

	if (file < 0 || fstat(file, &status) < 0)
		return cannot_open(walk);
	if (!S_ISREG(status.st_mode))
		return leave_out(walk, ERR_EXISTS, "it changed while it was copied");
	wire_put_entry(wire, RECORD_FILE, walk->depth ? name : "", &status, span_of(""));
	return send_contents(walk, wire, file, &status);
}

static int send_link(struct walk *walk, struct wire *wire, int parent, const char *name)
{
	char target[PATH_MAX];
	struct stat status;
	ssize_t length = readlinkat(parent, name, target, sizeof(target));

	if (length < 0 || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return cannot_open(walk);
	wire_put_entry(wire, RECORD_LINK, walk->depth ? name : "", &status,
		       (struct span){ target, (size_t)length });
	return 0;
}

static int send_folder(struct walk *walk, struct sender *sender, int parent, const char *name)
{
	auto_dir DIR *dir = dir_open(parent, name);
	struct stat status;

	if (!dir || fstat(dirfd(dir), &status) < 0)
		return cannot_open(walk);

	const char *avoided = avoided_why(sender->avoided, &status);
	if (avoided)
		return leave_out(walk, ERR_DENIED, avoided);
	if (walk->depth == WIRE_DEPTH_MAX)
		return fail(walk->err, ERR_LIMIT,
			    "'%.200s...' is over %d folders deep; pack it with tar",
			    walk_path(walk), WIRE_DEPTH_MAX);
	wire_put_entry(&sender->wire, RECORD_FOLDER, walk->depth ? name : "", &status, span_of(""));
	if (walk_list(walk, dir) < 0)
		return -1;
	wire_put_mark(&sender->wire, RECORD_END, 0);
	return 0;
}

static int send_entry(struct walk *walk, int parent, const char *name, const struct stat *status)
{
	struct packing *packing = walk->context;
	struct sender *sender = packing->sender;
	bool is_root = walk->depth == 0, is_folder = S_ISDIR(status->st_mode);
	auto_free char *leaf = is_root ? path_leaf(name) : NULL;
	const char *beneath = walk_path(walk) + packing->root_length + !is_root;
	uint64_t *ignored = sender->ignored;

	if (wire_flush(&sender->wire, false, walk->err) < 0)
		return -1;
	if (exclude_matches(&sender->excluded, beneath, leaf ? leaf : name, is_folder)) {
		sender->wire.progress->skipped++;
		return is_root ? leave_out(walk, ERR_DENIED, "the policy's 'exclude' names it") : 0;
	}

	int is_ignored = ignored && !is_root ? ignore_filter_matches(&packing->filter, beneath,
								     is_folder, walk->err) :
					       0;
	if (is_ignored != 0) {
		*ignored += is_ignored > 0;
		return is_ignored < 0 ? -1 : 0;
	}
	if (is_folder)
		return send_folder(walk, sender, parent, name);
	if (S_ISREG(status->st_mode))
		return send_file(walk, &sender->wire, parent, name);
	if (S_ISLNK(status->st_mode))
		return send_link(walk, &sender->wire, parent, name);
	return leave_out(walk, ERR_INVALID, "it is a socket, pipe or device");
}

int send_tree(struct sender *sender, const char *path, struct error *err)
{
	struct packing packing = { sender, { path, -1 }, strlen(path) };
	auto_walk struct walk walk = { send_entry, &packing, err, .types_suffice = true };
	struct stat status;

	sender->is_partial = false;
	if (fstatat(AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return fail(err, errno, "cannot read '%s'", path);
	buffer_add_text(&walk.path, path);

	int result = send_entry(&walk, AT_FDCWD, path, &status);
	ignore_filter_close(&packing.filter);
	if (result < 0 || wire_flush(&sender->wire, true, err) < 0)
		return -1;
	sender->is_partial = packing.unreadable > 0;
	if (sender->is_partial)
		return fail(err, ERR_DENIED,
			    "the rest of '%s' was copied, but %zu in it could not be read", path,
			    packing.unreadable);
	return 0;
}

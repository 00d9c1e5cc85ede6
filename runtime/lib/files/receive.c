#include "runtime/lib/files/receive.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/atomic_file.h"

struct unpacking {
	struct wire *wire;
	struct buffer path; /* of the entry in hand, for messages */
	struct error *err;
};

static int cannot(struct unpacking *unpacking, const char *verb)
{
	return fail(unpacking->err, errno, "cannot %s '%s'", verb, buffer_text(&unpacking->path));
}

static int malformed(struct unpacking *unpacking)
{
	return fail(unpacking->err, ERR_INVALID, "the copy's stream is malformed at '%s'",
		    buffer_text(&unpacking->path));
}

/* For futimens and utimensat: only the time of the last change is copied. */
#define TIMES_OF(record)                                 \
	((struct timespec[]){ { .tv_nsec = UTIME_OMIT }, \
			      { (record)->seconds, (record)->nanoseconds } })

static int set_attributes(struct unpacking *unpacking, int fd, const struct record *record)
{
	if (fchmod(fd, record->mode & (ACCESSPERMS | S_ISVTX)) < 0 ||
	    futimens(fd, TIMES_OF(record)) < 0)
		return cannot(unpacking, "set the mode and time of");
	return 0;
}

static int fill_file(struct unpacking *unpacking, int file, const struct record *entry)
{
	char name[NAME_MAX + 1];
	struct record piece;
	struct span data;

	while (wire_get_record(unpacking->wire, &piece, name, unpacking->err) == 0) {
		if (piece.type == RECORD_END)
			return set_attributes(unpacking, file, entry);
		if (piece.type == RECORD_HOLE) {
			off_t end = lseek(file, (off_t)piece.size, SEEK_CUR);

			if (end < 0 || ftruncate(file, end) < 0)
				return cannot(unpacking, "write");
		} else if (piece.type != RECORD_DATA) {
			return malformed(unpacking);
		} else if (wire_get_bytes(unpacking->wire, piece.size, &data, unpacking->err) < 0) {
			break;
		} else if (fd_write_all(file, data) < 0) {
			return cannot(unpacking, "write");
		}
	}
	return -1;
}

static int receive_file(struct unpacking *unpacking, int parent, const char *name,
			const struct record *record)
{
	auto_atomic_file struct atomic_file atomic = ATOMIC_FILE_NONE;

	if (atomic_file_open(&atomic, parent) < 0)
		return cannot(unpacking, "create");
	if (fill_file(unpacking, atomic.fd, record) < 0)
		return -1;
	return atomic_file_publish(&atomic, name) < 0 ? cannot(unpacking, "replace") : 0;
}

static int receive_link(struct unpacking *unpacking, int parent, const char *name,
			const struct record *record)
{
	auto_atomic_file struct atomic_file atomic = ATOMIC_FILE_NONE;
	char target[PATH_MAX];
	struct span bytes;

	if (wire_get_bytes(unpacking->wire, record->size, &bytes, unpacking->err) < 0)
		return -1;
	if (!span_to_text(bytes, target, sizeof(target)))
		return malformed(unpacking);
	if (symlinkat(target, parent, name) < 0 &&
	    (errno != EEXIST || atomic_file_link(&atomic, parent, target) < 0 ||
	     atomic_file_publish(&atomic, name) < 0))
		return cannot(unpacking, "make the link");
	utimensat(parent, name, TIMES_OF(record), AT_SYMLINK_NOFOLLOW);
	return 0;
}

static int receive_entry(struct unpacking *unpacking, int parent, const char *name,
			 const struct record *record, int depth);

static bool is_component(const char *name)
{
	return *name && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

/* A folder that was there before keeps its mode: it is the receiver's, and may be their home. */
static int receive_folder(struct unpacking *unpacking, int parent, const char *name,
			  const struct record *record, int depth)
{
	size_t length = buffer_length(&unpacking->path);
	char child_name[NAME_MAX + 1];
	struct record child;

	if (depth == WIRE_DEPTH_MAX)
		return malformed(unpacking);

	/* Near its final mode, which a copy that is killed and run again would not set. */
	bool made = mkdirat(parent, name, S_IRWXU | (record->mode & 0055)) == 0;
	if (!made && errno != EEXIST)
		return cannot(unpacking, "make the folder");

	auto_fd int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder < 0 && (errno == ENOTDIR || errno == ELOOP))
		return fail(unpacking->err, ERR_EXISTS,
			    "cannot put a folder at '%s', where a file or link is; "
			    "remove that first",
			    buffer_text(&unpacking->path));
	if (folder < 0)
		return cannot(unpacking, "open");
	while (wire_get_record(unpacking->wire, &child, child_name, unpacking->err) == 0) {
		if (child.type == RECORD_END)
			return made ? set_attributes(unpacking, folder, record) : 0;
		buffer_printf(&unpacking->path, "/%s", child_name);
		if (!is_component(child_name))
			return malformed(unpacking);
		if (receive_entry(unpacking, folder, child_name, &child, depth + 1) < 0)
			break;
		buffer_truncate(&unpacking->path, length);
	}
	return -1;
}

static int receive_entry(struct unpacking *unpacking, int parent, const char *name,
			 const struct record *record, int depth)
{
	switch (record->type) {
	case RECORD_FILE:
		return receive_file(unpacking, parent, name, record);
	case RECORD_LINK:
		return receive_link(unpacking, parent, name, record);
	case RECORD_FOLDER:
		return receive_folder(unpacking, parent, name, record, depth);
	default:
		return malformed(unpacking);
	}
}

/* Settles, as cp -R does, which folder the entry goes into and under what name. */
static int choose_place(const char *destination, const char *name, unsigned placing, bool is_folder,
			char **ret_folder, char **ret_name, struct error *err)
{
	bool slashed = span_ends(span_of(destination), "/");
	bool into = (placing & PLACE_INTO_FOLDER) ||
		    (slashed && (!is_folder || placing & PLACE_MAKE_PARENTS));
	auto_free char *parent = path_parent(destination);
	struct stat status, link;

	if ((placing & PLACE_MAKE_PARENTS) &&
	    path_make_folders(into ? destination : parent, 0755) < 0)
		return fail(err, errno, "cannot make the folders of '%s'", destination);
	if (stat(destination, &status) < 0)
		status.st_mode = S_IFREG;
	if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
		return fail(err, ERR_INVALID,
			    "'%s' is a device, pipe or socket, which a copy would replace; use "
			    "'cordon read' or 'cordon exec'",
			    destination);
	if (S_ISREG(status.st_mode)) {
		if (into)
			return fail(err, ERR_INVALID, "'%s' is not a folder; make it first",
				    destination);
		*ret_folder = take_pointer(&parent);
		*ret_name = path_leaf(destination);
		return 0;
	}
	if ((placing & PLACE_DISTRUST_LINK) && lstat(destination, &link) == 0 &&
	    S_ISLNK(link.st_mode))
		return fail(err, ERR_DENIED,
			    "'%s' is a link, which an earlier copy could have planted; write "
			    "'%s/' to copy into the folder that it leads to",
			    destination, destination);
	*ret_folder = xstrdup(destination);
	*ret_name = xstrdup(is_folder && (placing & PLACE_CONTENTS) ? "." : name);
	return 0;
}

int receive_tree(struct wire *wire, const char *destination, const char *name, unsigned placing,
		 struct error *err)
{
	struct unpacking unpacking = { wire, .err = err };
	auto_free char *folder = NULL, *final_name = NULL;
	char ignored[NAME_MAX + 1];
	struct record top;

	if (wire_get_record(wire, &top, ignored, err) < 0 ||
	    choose_place(destination, name, placing, top.type == RECORD_FOLDER, &folder,
			 &final_name, err) < 0)
		return -1;

	auto_fd int parent = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (parent < 0) {
		error_set(err, errno, "cannot copy into '%s'", folder);
		return fail_advising(err, "make that folder first");
	}
	buffer_printf(&unpacking.path, span_ends(span_of(folder), "/") ? "%s%s" : "%s/%s", folder,
		      final_name);

	int result = receive_entry(&unpacking, parent, final_name, &top, 0);
	buffer_free(&unpacking.path);
	return result;
}

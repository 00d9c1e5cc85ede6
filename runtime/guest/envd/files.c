#include "runtime/guest/envd/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/program.h"
#include "runtime/lib/base/remove.h"

enum { ENTRIES_MAX = 100000, DEPTH_MAX = 256, ATTRIBUTES_BYTES = 4096 };

/* A sandbox has one user, and all else belongs to nobody that it knows. */
static const char *name_of(unsigned id, unsigned own)
{
	const char *user = getenv("USER");

	return id == own && user ? user : id == 0 ? "root" : "nobody";
}

static void add_permissions(json_t *entry, mode_t mode)
{
	char text[] = "-rwxrwxrwx";

	text[0] = "?pc?d?b?-?L?S???"[(mode & S_IFMT) >> 12];
	for (unsigned i = 0; i < 9; i++)
		if (!(mode & (0400U >> i)))
			text[i + 1] = '-';
	json_put_text(entry, "permissions", text);
	json_put_number(entry, "mode", mode & ACCESSPERMS);
}

static void add_time(json_t *entry, struct timespec moment)
{
	struct short_text stamp = clock_format(moment, 9);

	if (*stamp.text)
		json_put_text(entry, "modifiedTime", stamp.text);
}

static void add_metadata(json_t *entry, const char *path)
{
	char names[ATTRIBUTES_BYTES], value[ATTRIBUTES_BYTES];
	ssize_t length = listxattr(path, names, sizeof(names)), size;

	for (const char *name = names; name < names + length; name += strlen(name) + 1)
		if (span_starts(span_of(name), METADATA_PREFIX) &&
		    (size = getxattr(path, name, value, sizeof(value))) >= 0)
			json_object_set_new(json_member_object(entry, "metadata"),
					    name + strlen(METADATA_PREFIX),
					    json_from_span((struct span){ value, (size_t)size }));
}

/* As an absolute path, or NULL. */
static char *target_of(const char *link)
{
	auto_free char *parent = path_parent(link);
	char target[PATH_MAX] = "";

	return readlink(link, target, sizeof(target) - 1) > 0 ? path_clean(parent, target) : NULL;
}

/* A link has the type of what it leads to. */
json_t *files_describe(const char *path)
{
	struct stat status, behind;

	if (lstat(path, &status) < 0)
		return NULL;

	auto_free char *name = path_leaf(path),
		       *target = S_ISLNK(status.st_mode) ? target_of(path) : NULL;
	json_t *entry = must(json_object());
	if (!target || stat(path, &behind) < 0)
		behind = status;
	json_put_text(entry, "name", name);
	json_put_text(entry, "path", path);
	json_put_text(entry, "type",
		      S_ISDIR(behind.st_mode) ? "FILE_TYPE_DIRECTORY" :
		      S_ISLNK(behind.st_mode) ? "FILE_TYPE_SYMLINK" :
						"FILE_TYPE_FILE");
	json_put_number(entry, "size", (uint64_t)status.st_size);
	json_put_text(entry, "owner", name_of(status.st_uid, getuid()));
	json_put_text(entry, "group", name_of(status.st_gid, getgid()));
	json_put_text(entry, "symlinkTarget", target);
	add_permissions(entry, status.st_mode);
	add_time(entry, status.st_mtim);
	add_metadata(entry, path);
	return entry;
}

static int answer_with(struct call *call, const char *path, struct error *err)
{
	json_t *entry = files_describe(path);

	if (!entry)
		return fail(err, errno == ENOTDIR ? ENOENT : errno, "cannot look at '%s'", path);
	call->result = must(json_pack("{s:o}", "entry", entry));
	return 0;
}

int files_stat(struct call *call, struct error *err)
{
	auto_free char *path = call_resolve(json_text(call->body, "path"));

	return answer_with(call, path, err);
}

int files_make_folder(struct call *call, struct error *err)
{
	auto_free char *path = call_resolve(json_text(call->body, "path"));
	struct stat status;

	if (stat(path, &status) == 0)
		return S_ISDIR(status.st_mode) ?
			       fail(err, ERR_EXISTS, "the folder '%s' exists already", path) :
			       fail(err, ERR_INVALID,
				    "'%s' exists, and is no folder; remove it first", path);
	if (path_make_folders(path, 0755) < 0)
		return fail(err, errno, "cannot make the folder '%s'", path);
	return answer_with(call, path, err);
}

/* /tmp, the home and /workspace are mounts of their own, which E2B's programs do not expect. */
static int move_across(const char *from, const char *to)
{
	struct program mv = { "mv" };
	struct error ignored;

	if (program_start(&mv, (char *[]){ "mv", "-T", "--", (char *)from, (char *)to, NULL },
			  environ, (struct program_streams){ -1, STDERR_FILENO }, &ignored) == 0 &&
	    program_wait(&mv) == 0)
		return 0;
	errno = EXDEV;
	return -1;
}

int files_move(struct call *call, struct error *err)
{
	auto_free char *from = call_resolve(json_text(call->body, "source")),
		       *to = call_resolve(json_text(call->body, "destination")),
		       *parent = path_parent(to);

	if (faccessat(AT_FDCWD, from, F_OK, AT_SYMLINK_NOFOLLOW) < 0 ||
	    path_make_folders(parent, 0755) < 0 ||
	    (rename(from, to) < 0 && (errno != EXDEV || move_across(from, to) < 0)))
		return fail(err, errno, "cannot move '%s' to '%s'", from, to);
	return answer_with(call, to, err);
}

int files_find_folder(const struct call *call, char **ret_path, struct error *err)
{
	struct stat status;

	*ret_path = call_resolve(json_text(call->body, "path"));
	if (stat(*ret_path, &status) < 0)
		return fail(err, errno, "cannot look at '%s'", *ret_path);
	return S_ISDIR(status.st_mode) ?
		       0 :
		       fail(err, ERR_INVALID, "'%s' is not a folder; name one", *ret_path);
}

static int list_into(json_t *entries, const char *folder, uint64_t depth, struct error *err)
{
	auto_dir DIR *dir = opendir(folder);
	auto_strings struct strings names = { 0 };

	for (const struct dirent *entry;
	     dir && names.count <= ENTRIES_MAX && (entry = dir_next(dir));)
		strings_add(&names, entry->d_name);
	if (json_array_size(entries) + names.count > ENTRIES_MAX)
		return fail(err, ERR_LIMIT,
			    "'%s' takes the list past %d entries; list less, or run 'find'", folder,
			    ENTRIES_MAX);
	close_dir(&dir);
	strings_sort(&names);
	for (size_t i = 0; i < names.count; i++) {
		auto_free char *path = path_clean(folder, names.items[i]);
		json_t *entry = files_describe(path);

		json_array_append_new(entries, entry);
		if (depth > 1 && *json_text(entry, "permissions") == 'd' &&
		    list_into(entries, path, depth - 1, err) < 0)
			return -1;
	}
	return 0;
}

int files_list(struct call *call, struct error *err)
{
	auto_free char *path = NULL;

	if (files_find_folder(call, &path, err) < 0)
		return -1;
	if (access(path, R_OK) < 0)
		return fail(err, errno, "cannot list '%s'", path);
	call->result = must(json_object());
	return list_into(json_member_array(call->result, "entries"), path,
			 smaller(json_number(call->body, "depth"), DEPTH_MAX), err);
}

int files_remove(struct call *call, struct error *err)
{
	auto_free char *path = call_resolve(json_text(call->body, "path"));

	if (!*json_text(call->body, "path"))
		return fail(err, ERR_INVALID, "the path is empty; name what is to be removed");
	call->result = must(json_object());
	if (unlink(path) == 0 || errno == ENOENT)
		return 0;
	return errno == EISDIR ? remove_tree(AT_FDCWD, path, err) :
				 fail(err, errno, "cannot remove '%s'", path);
}

#include "runtime/host/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/random.h"
#include "runtime/lib/base/remove.h"

const char *const sandbox_parts[] = { "workspace", "home", "layer", NULL };

static int open_folder(int at, const char *path)
{
	return openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* The version is written last, so a folder that has one is whole. */
static int lay_out(int root)
{
	auto_free char *version = xformat("%d\n", STORE_VERSION);

	if (flock(root, LOCK_EX) < 0)
		return -1;
	if (faccessat(root, "version", F_OK, 0) == 0)
		return 0;
	if ((mkdirat(root, "sandboxes", 0700) < 0 && errno != EEXIST) ||
	    (mkdirat(root, "scratch", 0700) < 0 && errno != EEXIST))
		return -1;
	return file_replace(root, "version", 0600, span_of(version));
}

static int check_version(const struct store *store, int root, struct error *err)
{
	auto_buffer struct buffer file = { 0 };
	uint64_t version;

	if (file_read(root, "version", 64, &file) < 0 &&
	    (errno != ENOENT || lay_out(root) < 0 || file_read(root, "version", 64, &file) < 0))
		return fail(err, errno, "cannot set up the state folder '%s'", store->path);

	struct span text = span_first(buffer_span(&file), span_until(buffer_span(&file), "\n"));
	if (!span_to_number(text, UINT32_MAX, &version) || version == 0)
		return fail(err, ERR_INVALID,
			    "'%s/version' is not Cordon's; set CORDON_HOME to a folder of "
			    "its own",
			    store->path);
	if (version > STORE_VERSION)
		return fail(err, ERR_UNAVAILABLE,
			    "the state folder '%s' is of version %u, and this Cordon reads "
			    "version %d; upgrade Cordon, or set CORDON_HOME to another folder",
			    store->path, (unsigned)version, STORE_VERSION);
	return 0;
}

static int open_parts(struct store *store, struct error *err)
{
	struct stat status;

	auto_fd int root = open_folder(AT_FDCWD, store->path);
	if (root < 0 && errno == ENOENT && path_make_folders(store->path, 0700) == 0)
		root = open_folder(AT_FDCWD, store->path);
	if (root < 0 || fstat(root, &status) < 0) {
		error_set(err, errno, "cannot open the state folder '%s'", store->path);
		return fail_advising(err, "set CORDON_HOME to a folder that you can write");
	}
	if (status.st_uid != geteuid())
		return fail(err, ERR_DENIED,
			    "the state folder '%s' belongs to uid %u, not to you; set "
			    "CORDON_HOME to a folder of your own",
			    store->path, status.st_uid);
	if (check_version(store, root, err) < 0)
		return -1;
	if ((store->sandboxes = open_folder(root, "sandboxes")) >= 0 &&
	    (store->scratch = open_folder(root, "scratch")) >= 0)
		return 0;
	if (is_shortage(errno))
		return fail(err, errno, "cannot open the state folder '%s'", store->path);
	error_set(err, errno, "the state folder '%s' is incomplete", store->path);
	return fail_advising(err, "remove its 'version' file to have it laid out again");
}

int store_open_at(struct store *store, const char *path, struct error *err)
{
	store->path = xstrdup(path);
	if (open_parts(store, err) == 0)
		return 0;
	store_close(store);
	return -1;
}

int store_open(struct store *store, struct error *err)
{
	const char *chosen = environment_get("CORDON_HOME");
	auto_free char *path =
		chosen && *chosen ? xstrdup(chosen) : path_xdg("XDG_STATE_HOME", ".local/state");

	if (!path)
		return fail(err, ERR_UNAVAILABLE,
			    "there is no home to keep sandboxes in; set HOME or CORDON_HOME");
	return store_open_at(store, path, err);
}

void store_close(struct store *store)
{
	free(take_pointer(&store->path));
	close_fd(&store->sandboxes);
	close_fd(&store->scratch);
}

int store_open_locks(const struct store *store, int *ret_file, struct error *err)
{
	*ret_file = openat(store->sandboxes, "../version", O_RDWR | O_CLOEXEC);
	return *ret_file < 0 ? fail(err, errno, "cannot open '%s/version'", store->path) : 0;
}

int store_real_path(const struct store *store, char **ret_path, struct error *err)
{
	*ret_path = realpath(store->path, NULL);
	return *ret_path ? 0 : fail(err, errno, "cannot find the state folder '%s'", store->path);
}

int store_make_scratch(const struct store *store, const char *name, int *ret_folder,
		       struct error *err)
{
	/* Until it is locked, a sweep may take the new folder for rubbish. */
	while (mkdirat(store->scratch, name, 0700) == 0) {
		auto_fd int folder = open_folder(store->scratch, name);
		struct stat status;

		if (folder < 0 && errno == ENOENT)
			continue;
		if (folder < 0 || flock(folder, LOCK_EX) < 0 || fstat(folder, &status) < 0)
			break;
		if (status.st_nlink > 0) {
			*ret_folder = take_fd(&folder);
			return 0;
		}
	}
	return fail(err, errno, "cannot make '%s/scratch/%s'", store->path, name);
}

int store_discard(const struct store *store, int parent, const char *name, struct error *err)
{
	auto_fd int folder = open_folder(parent, name);
	auto_free char *doomed = store_random_name(".old-");

	flock(folder, LOCK_EX | LOCK_NB);
	if (renameat(parent, name, store->scratch, doomed) < 0)
		return fail(err, errno, "cannot remove '%s'", name);
	return remove_tree(store->scratch, doomed, err);
}

char *store_random_name(const char *prefix)
{
	return xformat("%s%08x", prefix, (uint32_t)random_number());
}

int store_open_cache(struct store *store, struct error *err)
{
	store->path = path_xdg("XDG_CACHE_HOME", ".cache");
	if (!store->path)
		return fail(err, ERR_UNAVAILABLE,
			    "there is no place for the files; set HOME there");

	auto_free char *scratch = xformat("%s/scratch", store->path);
	if (path_make_folders(scratch, 0700) < 0 ||
	    (store->scratch = open(scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return fail(err, errno, "cannot make '%s'", scratch);
	return 0;
}

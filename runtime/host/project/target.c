#include "runtime/host/project/target.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/atomic_file.h"
#include "runtime/lib/files/walk.h"

/* A path, as the descriptor of its folder and a name in that. */
struct place {
	int parent;
	char *name;
	struct stat status; /* its mode is 0 if nothing is there */
};

static void place_close(struct place *place)
{
	close_fd(&place->parent);
	free(place->name);
}
#define auto_place cleanup_with(place_close)

static int place_open(int root, const char *path, struct place *place)
{
	auto_free char *folder = path_parent(path);

	*place = (struct place){ .name = path_leaf(path) };
	place->parent = open_beneath(root, folder, O_PATH | O_DIRECTORY);
	if (place->parent >= 0 &&
	    fstatat(place->parent, place->name, &place->status, AT_SYMLINK_NOFOLLOW) == 0)
		return 0;
	return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
}

/* What cannot be opened is no match, unless that is for a shortage. */
static int no_match(void)
{
	return is_shortage(errno) ? -1 : 0;
}

int version_matches(const struct project *project, const char *path, const struct version *version,
		    int parent, const char *name, const struct stat *status)
{
	struct extent contents = { project->baseline.pack, version->offset, version->size };
	char target[PATH_MAX], packed[PATH_MAX];
	auto_fd int original = -1, file = -1;

	if (!modes_agree(version->mode, status->st_mode))
		return 0;
	if (S_ISLNK(version->mode))
		return readlinkat(parent, name, target, sizeof(target)) == (ssize_t)version->size &&
		       extent_read(contents, 0, packed, version->size) == 0 &&
		       memcmp(target, packed, version->size) == 0;
	if (!S_ISREG(version->mode) || version->size != (uint64_t)status->st_size)
		return !S_ISREG(version->mode);
	if (version->offset == NOT_PACKED) {
		original = project_open_original(project, path, version);
		contents = (struct extent){ original, 0, version->size };
	}
	if (contents.fd >= 0)
		file = openat(parent, name, OPEN_UNTRUSTED);
	return file < 0 ? no_match() :
			  extent_equal(contents, (struct extent){ file, 0, version->size });
}

int target_matches(const struct project *project, const char *path, const struct version *version)
{
	auto_place struct place place = { -1 };
	bool is_unpacked = S_ISREG(version->mode) && version->offset == NOT_PACKED;

	if (is_unpacked && !project->pull) {
		auto_fd int original = project_open_original(project, path, version);

		return original < 0 ? no_match() : 1;
	}
	if (place_open(project_target_side(project), path, &place) < 0)
		return no_match();
	/* The host has changed the only original, so just the stamp can vouch for the workspace's.
	 */
	if (is_unpacked && known_is_stamped(baseline_find(&project->baseline, path), &place.status))
		return 1;
	return version_matches(project, path, version, place.parent, place.name, &place.status);
}

int version_pack(struct baseline *baseline, int root, const char *path, struct version *ret_version)
{
	auto_place struct place place = { -1 };

	if (place_open(root, path, &place) < 0)
		return -1;
	*ret_version = (struct version){ place.status.st_mode };
	if (S_ISLNK(place.status.st_mode))
		return baseline_pack_link(baseline, place.parent, place.name, ret_version);
	if (!S_ISREG(place.status.st_mode))
		return 0;

	auto_fd int file = openat(place.parent, place.name, OPEN_UNTRUSTED);
	ret_version->size = (uint64_t)place.status.st_size;
	return file < 0 ? -1 : baseline_pack_file(baseline, file, ret_version);
}

int target_remove(const struct project *project, const char *path)
{
	auto_place struct place place = { -1 };

	if (place_open(project_target_side(project), path, &place) < 0)
		return -1;
	return place.status.st_mode ? unlinkat(place.parent, place.name,
					       S_ISDIR(place.status.st_mode) ? AT_REMOVEDIR : 0) :
				      0;
}

/* What root writes belongs to whoever had the file, or has its folder. */
static int set_owner(const struct place *place, int fd, const char *name)
{
	struct stat like = place->status;

	if (geteuid() != 0)
		return 0;
	if (!like.st_mode && fstat(place->parent, &like) < 0)
		return -1;
	return fchownat(fd, name, like.st_uid, like.st_gid, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
}

static int put_file(const struct place *place, struct atomic_file *atomic, struct extent contents,
		    uint64_t mode)
{
	if (atomic_file_open(atomic, place->parent) < 0 ||
	    extent_copy(contents, atomic->fd, 0) < 0 || set_owner(place, atomic->fd, "") < 0 ||
	    fchmod(atomic->fd, mode & ACCESSPERMS) < 0)
		return -1;
	return atomic_file_publish(atomic, place->name);
}

static int put_link(const struct place *place, struct atomic_file *atomic, struct extent contents)
{
	char target[PATH_MAX] = "";

	if (extent_read(contents, 0, target, smaller(contents.size, sizeof(target) - 1)) < 0 ||
	    atomic_file_link(atomic, place->parent, target) < 0 ||
	    set_owner(place, place->parent, atomic->name) < 0)
		return -1;
	return atomic_file_publish(atomic, place->name);
}

int target_put(const struct project *project, const char *path, const struct version *version)
{
	struct extent contents = { project->baseline.pack, version->offset, version->size };
	auto_free char *folder = path_parent(path);
	auto_place struct place place = { -1 };
	auto_atomic_file struct atomic_file atomic = { -1, -1, .fixed = project->temporary_name };

	if (place_open(project_target_side(project), path, &place) < 0)
		return -1;
	if (place.parent < 0 && errno == ENOENT && strcmp(folder, ".") != 0)
		return target_put(project, folder, &(struct version){ S_IFDIR | ACCESSPERMS }) < 0 ?
			       -1 :
			       target_put(project, path, version);
	if (place.parent < 0)
		return -1;
	if (S_ISREG(version->mode))
		return put_file(&place, &atomic, contents, version->mode);
	if (S_ISLNK(version->mode))
		return put_link(&place, &atomic, contents);
	if (mkdirat(place.parent, place.name, (version->mode & ACCESSPERMS) | S_IRWXU) < 0)
		return -1;
	return set_owner(&place, place.parent, place.name);
}

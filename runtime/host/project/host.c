#include "runtime/host/project/host.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/atomic_file.h"
#include "runtime/lib/files/walk.h"

struct spot {
	int parent;
	char *name;
	struct stat status; /* its mode is 0 if nothing is there */
};

static void spot_close(struct spot *spot)
{
	close_fd(&spot->parent);
	free(spot->name);
}
#define auto_spot cleanup_with(spot_close)

static int spot_open(int root, const char *path, struct spot *spot)
{
	auto_free char *folder = path_parent(path);

	*spot = (struct spot){ .name = path_leaf(path) };
	spot->parent = unless_starved(open_beneath(root, folder, O_PATH | O_DIRECTORY));
	if (spot->parent >= 0 &&
	    fstatat(spot->parent, spot->name, &spot->status, AT_SYMLINK_NOFOLLOW) == 0)
		return 0;
	return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
}

bool host_has(const struct project *project, const char *path, const struct version *version)
{
	auto_spot struct spot spot = { -1 };

	if (S_ISREG(version->mode) && version->offset == NOT_PACKED) {
		auto_fd int original = project_open_original(project, path, version);

		return original >= 0;
	}
	return spot_open(project->host, path, &spot) == 0 &&
	       baseline_matches(&project->baseline, version, spot.parent, spot.name, &spot.status);
}

int version_pack(struct baseline *baseline, int root, const char *path, struct version *ret_version)
{
	auto_spot struct spot spot = { -1 };

	if (spot_open(root, path, &spot) < 0)
		return -1;
	*ret_version = (struct version){ spot.status.st_mode };
	if (S_ISLNK(spot.status.st_mode))
		return baseline_pack_link(baseline, spot.parent, spot.name, ret_version);
	if (!S_ISREG(spot.status.st_mode))
		return 0;

	auto_fd int file = openat(spot.parent, spot.name, OPEN_UNTRUSTED);
	ret_version->size = (uint64_t)spot.status.st_size;
	return file < 0 ? -1 : baseline_pack_file(baseline, file, ret_version);
}

int host_remove(const struct project *project, const char *path)
{
	auto_spot struct spot spot = { -1 };

	if (spot_open(project->host, path, &spot) < 0)
		return -1;
	return spot.status.st_mode ? unlinkat(spot.parent, spot.name,
					      S_ISDIR(spot.status.st_mode) ? AT_REMOVEDIR : 0) :
				     0;
}

/* What root writes belongs to whoever had the file, or has its folder. */
static int give_away(const struct spot *spot, int fd, const char *name)
{
	struct stat like = spot->status;

	if (geteuid() != 0)
		return 0;
	if (!like.st_mode && fstat(spot->parent, &like) < 0)
		return -1;
	return fchownat(fd, name, like.st_uid, like.st_gid, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
}

static int put_file(const struct spot *spot, struct extent contents, const struct version *version,
		    const char *draft_name)
{
	auto_draft struct draft draft = { -1, -1, .fixed = draft_name };

	if (draft_open(&draft, spot->parent) < 0 || extent_copy(contents, draft.fd, 0) < 0 ||
	    give_away(spot, draft.fd, "") < 0 || fchmod(draft.fd, version->mode & ACCESSPERMS) < 0)
		return -1;
	return draft_publish(&draft, spot->name);
}

static int put_link(const struct spot *spot, struct extent contents, const char *draft_name)
{
	auto_draft struct draft draft = { -1, -1, .fixed = draft_name };
	char target[PATH_MAX] = "";

	if (extent_read(contents, 0, target, smaller(contents.size, sizeof(target) - 1)) < 0 ||
	    draft_link(&draft, spot->parent, target) < 0 ||
	    give_away(spot, spot->parent, draft.name) < 0)
		return -1;
	return draft_publish(&draft, spot->name);
}

int host_put(const struct project *project, const char *path, const struct version *version)
{
	struct extent contents = { project->baseline.pack, version->offset, version->size };
	auto_free char *folder = path_parent(path);
	auto_spot struct spot spot = { -1 };

	if (spot_open(project->host, path, &spot) < 0)
		return -1;
	if (spot.parent < 0 && errno == ENOENT && strcmp(folder, ".") != 0)
		return host_put(project, folder, &(struct version){ S_IFDIR | ACCESSPERMS }) < 0 ?
			       -1 :
			       host_put(project, path, version);
	if (spot.parent < 0)
		return -1;
	if (S_ISREG(version->mode))
		return put_file(&spot, contents, version, project->draft);
	if (S_ISLNK(version->mode))
		return put_link(&spot, contents, project->draft);
	if (mkdirat(spot.parent, spot.name, (version->mode & ACCESSPERMS) | S_IRWXU) < 0)
		return -1;
	return give_away(&spot, spot.parent, spot.name);
}

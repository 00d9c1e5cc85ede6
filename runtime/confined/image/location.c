#include "runtime/confined/image/location.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/remove.h"

struct walk {
	struct tree *tree;
	struct spot *spot;
	bool making;
	size_t depth, links;
};

void spot_close(struct spot *spot)
{
	close_fd(&spot->folder);
}

void spot_keep_time(const struct spot *spot)
{
	const struct timespec times[] = { spot->status.st_mtim, spot->status.st_mtim };

	utimensat(spot->folder, ".", times, 0);
}

/* A name, not an inode: a layer's hard link does not make the lower name its own. */
static char *claim_of(const struct spot *spot)
{
	return xformat("%lx/%s", spot->status.st_ino, spot->name);
}

void spot_claim(struct tree *tree, const struct spot *spot)
{
	auto_free char *claim = tree->claims ? claim_of(spot) : NULL;

	if (claim)
		must(json_object_set_new_nocheck(tree->claims, claim, json_true()) == 0 ? claim :
											  NULL);
}

bool spot_is_claimed(const struct tree *tree, const struct spot *spot)
{
	auto_free char *claim = claim_of(spot);

	return json_object_get(tree->claims, claim);
}

int spot_clear(const struct spot *spot, struct error *err)
{
	if (unlinkat(spot->folder, spot->name, 0) == 0 || errno == ENOENT)
		return 0;
	return errno == EISDIR ? remove_tree(spot->folder, spot->name, err) :
				 fail(err, errno, "cannot remove '%s'", spot->name);
}

/* Fails with ENOTDIR on a link. */
static int move(struct spot *spot, int from, const char *name)
{
	auto_fd int folder = openat(from, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder < 0 || fstat(folder, &spot->status) < 0)
		return -1;
	close_fd(&spot->folder);
	spot->folder = take_fd(&folder);
	return 0;
}

static int walk_along(struct walk *walk, struct span path, struct error *err);

static int follow_link(struct walk *walk, struct error *err)
{
	struct spot *spot = walk->spot;
	char target[PATH_MAX];
	ssize_t length = readlinkat(spot->folder, spot->name, target, sizeof(target));

	if (length < 0)
		return fail(err, errno == EINVAL ? ENOTDIR : errno, "cannot enter '%s'",
			    spot->name);
	if (++walk->links > PATH_LINKS_MAX)
		return fail(err, ELOOP, "cannot enter '%s'", spot->name);
	if (target[0] == '/') {
		walk->depth = 0;
		if (move(spot, walk->tree->root, ".") < 0)
			return fail(err, errno, "cannot enter the root");
	}
	return walk_along(walk, (struct span){ target, (size_t)length }, err);
}

static int descend(struct walk *walk, struct error *err)
{
	struct spot *spot = walk->spot, above = *spot;
	int result = move(spot, spot->folder, spot->name);

	if (result < 0 && errno == ENOTDIR)
		return follow_link(walk, err);
	if (result < 0 && errno == ENOENT && walk->making) {
		if (budget_charge(&walk->tree->budget, 1, 0, err) < 0)
			return -1;
		if (mkdirat(spot->folder, spot->name, 0755) < 0)
			return fail(err, errno, "cannot make '%s'", spot->name);
		spot_keep_time(spot);
		result = move(spot, spot->folder, spot->name);
	}
	if (result < 0)
		return fail(err, errno, "cannot enter '%s'", spot->name);
	if (++walk->depth == PATH_DEPTH_MAX)
		return fail(err, 0, "it is more than %d names deep", PATH_DEPTH_MAX);
	if (walk->making)
		spot_claim(walk->tree, &above);
	return 0;
}

static int set_name(struct spot *spot, struct span name, struct error *err)
{
	if (!span_to_text(name, spot->name, sizeof(spot->name)))
		return fail(err, 0, "a name in it is longer than %d bytes", NAME_MAX);
	return 0;
}

static int walk_along(struct walk *walk, struct span path, struct error *err)
{
	struct spot *spot = walk->spot;

	for (struct span name; span_next(&path, "/", &name);) {
		if (span_is(name, "..") && walk->depth > 0) {
			walk->depth--;
			if (move(spot, spot->folder, "..") < 0)
				return fail(err, errno, "cannot enter '..'");
		} else if (!span_is(name, "..") && !span_is(name, ".")) {
			if (set_name(spot, name, err) < 0 || descend(walk, err) < 0)
				return -1;
		}
	}
	return 0;
}

int spot_resolve(struct tree *tree, const char *path, bool making, struct spot *spot,
		 struct error *err)
{
	struct walk walk = { tree, spot, making };
	struct span way = span_of(path), last = span_of(".");

	if (way.length >= PATH_MAX)
		return fail(err, 0, "the path is longer than %d bytes", PATH_MAX - 1);
	for (struct span rest = way, name; span_next(&rest, "/", &name);)
		last = name;
	if (span_is(last, ".") || span_is(last, ".."))
		last = span_of(".");
	else
		way = span_first(way, (size_t)(last.data - way.data));
	if (move(spot, tree->root, ".") < 0)
		return fail(err, errno, "cannot enter the root");
	return walk_along(&walk, way, err) < 0 ? -1 : set_name(spot, last, err);
}

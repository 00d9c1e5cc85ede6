#include "runtime/confined/image/location.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/remove.h"

struct walk {
	struct tree *tree;
	struct location *at;
	bool making;
	size_t depth, links;
};

void location_close(struct location *at)
{
	close_fd(&at->folder);
}

void location_keep_time(const struct location *at)
{
	const struct timespec times[] = { at->status.st_mtim, at->status.st_mtim };

	utimensat(at->folder, ".", times, 0);
}

/* A name, not an inode: a layer's hard link does not make the lower name its own. */
static char *claim_of(const struct location *at)
{
	return xformat("%lx/%s", at->status.st_ino, at->name);
}

void location_claim(struct tree *tree, const struct location *at)
{
	auto_free char *claim = tree->claims ? claim_of(at) : NULL;

	if (claim)
		must(json_object_set_nocheck(tree->claims, claim, json_true()) ? NULL : claim);
}

bool location_is_claimed(const struct tree *tree, const struct location *at)
{
	auto_free char *claim = claim_of(at);

	return json_object_get(tree->claims, claim);
}

int location_clear(const struct location *at, struct error *err)
{
	if (unlinkat(at->folder, at->name, 0) == 0 || errno == ENOENT)
		return 0;
	return errno == EISDIR ? remove_tree(at->folder, at->name, err) :
				 fail(err, errno, "cannot remove '%s'", at->name);
}

/* Fails with ENOTDIR on a link. */
static int move(struct location *at, int from, const char *name)
{
	auto_fd int folder = openat(from, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder < 0 || fstat(folder, &at->status) < 0)
		return -1;
	close_fd(&at->folder);
	at->folder = take_fd(&folder);
	return 0;
}

static int walk_along(struct walk *walk, struct span path, struct error *err);

static int follow_link(struct walk *walk, struct error *err)
{
	struct location *at = walk->at;
	char target[PATH_MAX];
	ssize_t length = readlinkat(at->folder, at->name, target, sizeof(target));

	if (length < 0)
		return fail(err, errno == EINVAL ? ENOTDIR : errno, "cannot enter '%s'", at->name);
	if (++walk->links > PATH_LINKS_MAX)
		return fail(err, ELOOP, "cannot enter '%s'", at->name);
	if (target[0] == '/') {
		walk->depth = 0;
		if (move(at, walk->tree->root, ".") < 0)
			return fail(err, errno, "cannot enter the root");
	}
	return walk_along(walk, (struct span){ target, (size_t)length }, err);
}

static int descend(struct walk *walk, struct error *err)
{
	struct location *at = walk->at, above = *at;
	int result = move(at, at->folder, at->name);

	if (result < 0 && errno == ENOTDIR)
		return follow_link(walk, err);
	if (result < 0 && errno == ENOENT && walk->making) {
		if (budget_charge(&walk->tree->budget, 1, 0, err) < 0)
			return -1;
		if (mkdirat(at->folder, at->name, 0755) < 0)
			return fail(err, errno, "cannot make '%s'", at->name);
		location_keep_time(at);
		result = move(at, at->folder, at->name);
	}
	if (result < 0)
		return fail(err, errno, "cannot enter '%s'", at->name);
	if (++walk->depth == PATH_DEPTH_MAX)
		return fail(err, ERR_LIMIT, "it is more than %d names deep", PATH_DEPTH_MAX);
	if (walk->making)
		location_claim(walk->tree, &above);
	return 0;
}

static int set_name(struct location *at, struct span name, struct error *err)
{
	if (!span_to_text(name, at->name, sizeof(at->name)))
		return fail(err, ERR_LIMIT, "a name in it is longer than %d bytes", NAME_MAX);
	return 0;
}

static int walk_along(struct walk *walk, struct span path, struct error *err)
{
	struct location *at = walk->at;

	for (struct span name; span_next(&path, "/", &name);) {
		if (span_is(name, "..") && walk->depth > 0) {
			walk->depth--;
			if (move(at, at->folder, "..") < 0)
				return fail(err, errno, "cannot enter '..'");
		} else if (!span_is(name, "..") && !span_is(name, ".")) {
			if (set_name(at, name, err) < 0 || descend(walk, err) < 0)
				return -1;
		}
	}
	return 0;
}

int location_resolve(struct tree *tree, const char *path, bool making, struct location *at,
		     struct error *err)
{
	struct walk walk = { tree, at, making };
	struct span way = span_of(path), last = span_of(".");

	if (way.length >= PATH_MAX)
		return fail(err, ERR_LIMIT, "the path is longer than %d bytes", PATH_MAX - 1);
	for (struct span rest = way, name; span_next(&rest, "/", &name);)
		last = name;
	if (span_is(last, ".") || span_is(last, ".."))
		last = span_of(".");
	else
		way = span_first(way, (size_t)(last.data - way.data));
	if (move(at, tree->root, ".") < 0)
		return fail(err, errno, "cannot enter the root");
	return walk_along(&walk, way, err) < 0 ? -1 : set_name(at, last, err);
}

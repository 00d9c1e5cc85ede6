#include "runtime/confined/image/whiteout.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "runtime/confined/image/location.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"

#define MARK ".wh."
#define OPAQUE ".wh..wh..opq"

void whiteout_begin_layer(struct tree *tree)
{
	json_decref(tree->claims);
	tree->claims = must(json_object());
}

bool whiteout_is_marker(const char *path)
{
	auto_free char *name = path_leaf(path);

	return span_starts(span_of(name), MARK);
}

static int hide(struct tree *tree, const struct spot *spot, struct error *err);

static int hide_contents(struct tree *tree, int parent, const char *name, struct error *err)
{
	auto_dir DIR *dir = dir_open(parent, name);
	struct spot inner = { dir ? dirfd(dir) : -1 };

	if (!dir && (errno == ENOTDIR || errno == ELOOP || errno == ENOENT))
		return 0;
	if (!dir || fstat(inner.folder, &inner.status) < 0)
		return fail(err, errno, "cannot list '%s'", name);
	for (const struct dirent *entry; (entry = dir_next(dir));) {
		snprintf(inner.name, sizeof(inner.name), "%s", entry->d_name);
		if (hide(tree, &inner, err) < 0)
			return -1;
	}
	return errno == 0 ? 0 : fail(err, errno, "cannot list '%s'", name);
}

/* A folder that the layer has used stays, but may still hold things from beneath. */
static int hide(struct tree *tree, const struct spot *spot, struct error *err)
{
	if (spot_is_claimed(tree, spot))
		return hide_contents(tree, spot->folder, spot->name, err);
	if (spot_clear(spot, err) < 0)
		return -1;
	spot_keep_time(spot);
	return 0;
}

static int apply(struct tree *tree, const char *path, struct error *err)
{
	auto_free char *marker = path_leaf(path);
	const char *hidden = marker + strlen(MARK);
	bool is_opaque = strcmp(marker, OPAQUE) == 0;
	auto_spot struct spot spot = SPOT_CLOSED;

	if (!*hidden || strcmp(hidden, ".") == 0 || strcmp(hidden, "..") == 0)
		return fail(err, 0, "the whiteout names no entry");
	if (budget_charge(&tree->budget, 1, 0, err) < 0)
		return -1;
	if (spot_resolve(tree, path, is_opaque, &spot, err) < 0)
		return err->code == ENOENT || err->code == ENOTDIR ? 0 : -1;
	if (!tree->claims) /* nothing lies beneath the first layer */
		return 0;
	if (is_opaque)
		return hide_contents(tree, spot.folder, ".", err);
	snprintf(spot.name, sizeof(spot.name), "%s", hidden);
	return hide(tree, &spot, err);
}

int whiteout_apply(struct tree *tree, const char *path, struct error *err)
{
	return apply(tree, path, err) < 0 ? fail_within(err, "'%.200s'", path) : 0;
}

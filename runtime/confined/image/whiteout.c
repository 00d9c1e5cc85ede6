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

static int hide(struct tree *tree, const struct location *at, struct error *err);

static int hide_contents(struct tree *tree, int parent, const char *name, struct error *err)
{
	auto_dir DIR *dir = dir_open(parent, name);
	struct location inner = { dir ? dirfd(dir) : -1 };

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
static int hide(struct tree *tree, const struct location *at, struct error *err)
{
	if (location_is_claimed(tree, at))
		return hide_contents(tree, at->folder, at->name, err);
	if (location_clear(at, err) < 0)
		return -1;
	location_keep_time(at);
	return 0;
}

int whiteout_apply(struct tree *tree, const char *path, struct error *err)
{
	auto_free char *marker = path_leaf(path);
	const char *hidden = marker + strlen(MARK);
	bool is_opaque = strcmp(marker, OPAQUE) == 0;
	auto_location struct location at = LOCATION_CLOSED;

	if (!*hidden || strcmp(hidden, ".") == 0 || strcmp(hidden, "..") == 0)
		return fail(err, ERR_INVALID, "the whiteout names no entry");
	if (budget_charge(&tree->budget, 1, 0, err) < 0)
		return -1;
	if (location_resolve(tree, path, is_opaque, &at, err) < 0)
		return err->code == ENOENT || err->code == ENOTDIR ? 0 : -1;
	if (!tree->claims) /* nothing lies beneath the first layer */
		return 0;
	if (is_opaque)
		return hide_contents(tree, at.folder, ".", err);
	snprintf(at.name, sizeof(at.name), "%s", hidden);
	return hide(tree, &at, err);
}

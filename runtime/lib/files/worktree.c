#include "runtime/lib/files/worktree.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/path.h"
#include "runtime/lib/files/walk.h"

char *worktree_parse_pointer(struct span file, const char *prefix)
{
	struct span rest = span_after(file, strlen(prefix));

	if (file.length == 0 || !span_starts(file, prefix))
		return NULL;
	return span_dup(span_first(rest, span_until(rest, "\r\n")));
}

static int read_pointer(const char *folder, const char *name, const char *prefix, char **ret_path,
			struct error *err)
{
	auto_free char *path = path_clean(folder, name);
	auto_buffer struct buffer file = { 0 };

	if (read_optional(open(path, OPEN_UNTRUSTED & ~O_NOFOLLOW), path, PATH_MAX, &file, err) < 0)
		return -1;
	*ret_path = worktree_parse_pointer(buffer_span(&file), prefix);
	return 0;
}

static char *resolve(const char *folder, const char *path)
{
	auto_free char *whole = xformat("%s/%s", *path == '/' ? "" : folder, path);

	return path_real(whole);
}

int worktree_find_common(const char *own, char **ret_common, struct error *err)
{
	auto_free char *named = NULL;

	if (read_pointer(own, "commondir", "", &named, err) < 0)
		return -1;
	*ret_common = resolve(own, named ? named : ".");
	return 0;
}

int worktree_find(const char *folder, struct worktree *worktree, struct error *err)
{
	auto_free char *back = NULL;

	worktree->own = resolve(folder, ".git/");
	if (!worktree->own && read_pointer(folder, ".git", "gitdir: ", &worktree->written, err) < 0)
		return -1;
	if (worktree->written)
		worktree->own = resolve(folder, worktree->written);
	if (!worktree->own)
		return 0;
	if (worktree_find_common(worktree->own, &worktree->common, err) < 0 ||
	    (worktree->written && read_pointer(worktree->own, "gitdir", "", &back, err) < 0))
		return -1;

	auto_free char *named = back ? resolve(worktree->own, back) : NULL,
		       *self = path_clean(folder, ".git");
	worktree->is_linked = worktree->written && worktree->common;
	worktree->is_mutual =
		named && strcmp(named, self) == 0 && !path_within(worktree->own, folder);
	return 0;
}

char *worktree_top(const char *folder)
{
	auto_free char *marker = path_clean(folder, ".git"), *above = path_parent(folder);

	if (access(marker, F_OK) == 0)
		return xstrdup(folder);
	return strcmp(folder, "/") == 0 ? NULL : worktree_top(above);
}

void worktree_free(struct worktree *worktree)
{
	free(worktree->written);
	free(worktree->own);
	free(worktree->common);
}

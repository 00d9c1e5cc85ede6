#include "runtime/lib/files/worktree.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"

/* What follows `prefix` on the first line of a file, or NULL. */
static char *read_pointer(const char *folder, const char *name, const char *prefix)
{
	auto_free char *path = path_clean(folder, name);
	auto_fd int fd = unless_starved(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
	auto_buffer struct buffer file = { 0 };

	if (fd_read_all(fd, PATH_MAX, &file) < 0 || !span_starts(buffer_span(&file), prefix))
		return NULL;

	struct span rest = span_after(buffer_span(&file), strlen(prefix));
	return span_dup(span_first(rest, span_until(rest, "\r\n")));
}

static char *resolve(const char *folder, const char *path)
{
	auto_free char *whole = xformat("%s/%s", *path == '/' ? "" : folder, path);

	return path_real(whole);
}

char *worktree_common(const char *own)
{
	auto_free char *common = read_pointer(own, "commondir", "");

	return resolve(own, common ? common : ".");
}

bool worktree_read(const char *folder, struct worktree *worktree)
{
	worktree->written = read_pointer(folder, ".git", "gitdir: ");
	worktree->own = worktree->written ? resolve(folder, worktree->written) : NULL;
	if (!worktree->own)
		return false;

	auto_free char *back = read_pointer(worktree->own, "gitdir", "");
	auto_free char *named = back ? resolve(worktree->own, back) : NULL,
		       *self = path_clean(folder, ".git");
	worktree->common = worktree_common(worktree->own);
	worktree->is_mutual =
		named && strcmp(named, self) == 0 && !path_within(worktree->own, folder);
	return worktree->common;
}

bool worktree_find(const char *folder, struct worktree *worktree)
{
	worktree->own = resolve(folder, ".git/");
	if (!worktree->own)
		return worktree_read(folder, worktree);
	worktree->common = worktree_common(worktree->own);
	return worktree->common;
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

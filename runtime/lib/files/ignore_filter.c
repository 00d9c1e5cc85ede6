#include "runtime/lib/files/ignore_filter.h"

#include <errno.h>
#include <fcntl.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/worktree.h"

/* Judges `folder` by the rules from `top` down. Both are real paths. Returns as ignores_find. */
static ssize_t open_at(struct ignore_filter *filter, const char *top, const char *folder,
		       struct error *err)
{
	const char *within = folder + strlen(top) + (folder[strlen(top)] == '/');
	int root = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (root < 0)
		return fail(err, errno, "cannot read '%s'", top);

	const struct strings *user_files = filter->ignores.user_files;
	ignore_filter_close(filter);
	*filter = (struct ignore_filter){ filter->folder, root, xstrdup(top),
					  xformat("%s%s", within, *within ? "/" : "") };
	filter->ignores.user_files = user_files;
	filter->tracked = (struct tracked){ root, filter->top };
	return *within ? ignores_find(&filter->ignores, root, within, true, err) : 0;
}

static int open_filter(struct ignore_filter *filter, struct error *err)
{
	auto_free char *real = path_real(filter->folder), *top = real ? worktree_top(real) : NULL;

	if (!real)
		return fail(err, errno, "cannot read '%s'", filter->folder);

	ssize_t ignored = open_at(filter, top ? top : real, real, err);
	return (int)(ignored > 0 ? open_at(filter, real, real, err) : ignored);
}

int ignore_filter_matches(struct ignore_filter *filter, const char *path, bool is_folder,
			  struct error *err)
{
	auto_free char *enclosed = xformat("/%s/", path);

	/* A rule such as "*" or "logs" is not about the repository's own files. */
	if (strstr(enclosed, "/.git/"))
		return 0;
	if (filter->root < 0 && open_filter(filter, err) < 0)
		return -1;

	auto_free char *whole = xformat("%s%s", filter->prefix, path);
	ssize_t ignored_from = ignores_find(&filter->ignores, filter->root, whole, is_folder, err);
	if (ignored_from <= 0)
		return (int)ignored_from;

	int is_tracked = tracked_has(&filter->tracked, whole, (size_t)ignored_from, err);
	if (is_tracked < 0)
		return fail_advising(err, "fix that, or copy everything with --no-git-ignore");
	return !is_tracked;
}

void ignore_filter_close(struct ignore_filter *filter)
{
	close_fd(&filter->root);
	free(filter->prefix);
	ignores_free(&filter->ignores);
	tracked_free(&filter->tracked);
	free(filter->top);
}

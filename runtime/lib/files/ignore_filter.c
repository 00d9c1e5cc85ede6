#include "runtime/lib/files/ignore_filter.h"

#include <fcntl.h>
#include <string.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/worktree.h"

static int open_folder(const char *path)
{
	return unless_starved(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

static bool open_repository(struct sieve *sieve, const char *folder)
{
	sieve->top = worktree_top(folder);
	if (!sieve->top || (sieve->root = open_folder(sieve->top)) < 0)
		return false;

	const char *within = folder + strlen(sieve->top);
	within += *within == '/';
	sieve->prefix = xformat("%s%s", within, *within ? "/" : "");
	return !*within || !ignores_find(&sieve->ignores, sieve->root, within, true);
}

bool sieve_open(struct sieve *sieve, const char *path)
{
	auto_free char *real = path_real(path);
	auto_fd int folder = real ? open_folder(real) : -1;

	if (folder < 0)
		return false;
	if (!open_repository(sieve, real)) {
		sieve_close(sieve);
		*sieve = (struct sieve){ take_fd(&folder), take_pointer(&real), xstrdup("") };
	}
	sieve->tracked = (struct tracked){ sieve->root, sieve->top };
	return true;
}

/* A rule such as "*" or "logs" is not about the repository's own files. */
static bool is_of_git(const char *path)
{
	auto_free char *enclosed = xformat("/%s/", path);

	return strstr(enclosed, "/.git/");
}

int sieve_catches(struct sieve *sieve, const char *path, bool is_folder, struct error *err)
{
	auto_free char *whole = xformat("%s%s", sieve->prefix, path);
	size_t ignored_from =
		is_of_git(path) ? 0 : ignores_find(&sieve->ignores, sieve->root, whole, is_folder);

	if (ignored_from == 0)
		return 0;

	int is_tracked = tracked_has(&sieve->tracked, whole, ignored_from, err);
	if (is_tracked < 0)
		return fail_advising(err, "fix that, or copy everything with --no-git-ignore");
	sieve->caught += !is_tracked;
	return !is_tracked;
}

void sieve_close(struct sieve *sieve)
{
	close_fd(&sieve->root);
	free(sieve->prefix);
	ignores_free(&sieve->ignores);
	tracked_free(&sieve->tracked);
	free(sieve->top);
}

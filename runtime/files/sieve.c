#include "runtime/files/sieve.h"

#include <fcntl.h>
#include <string.h>

#include "runtime/base/fd.h"
#include "runtime/base/path.h"
#include "runtime/files/tracked.h"
#include "runtime/files/worktree.h"

static int open_folder(const char *path)
{
	return unless_starved(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

static bool open_repository(struct sieve *sieve, const char *folder)
{
	auto_free char *top = worktree_top(folder);

	if (!top || (sieve->root = open_folder(top)) < 0)
		return false;
	tracked_read_checkout(&sieve->tracked, sieve->root, top);

	const char *within = folder + strlen(top);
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
		*sieve = (struct sieve){ take_fd(&folder), xstrdup("") };
	}
	return true;
}

/* A rule such as "*" or "logs" is not about the repository's own files. */
static bool is_of_git(const char *path)
{
	auto_free char *enclosed = xformat("/%s/", path);

	return strstr(enclosed, "/.git/");
}

bool sieve_catches(struct sieve *sieve, const char *path, bool is_folder)
{
	auto_free char *whole = xformat("%s%s", sieve->prefix, path);
	bool caught = !is_of_git(path) &&
		      ignores_find(&sieve->ignores, sieve->root, whole, is_folder) &&
		      !tracked_has(&sieve->tracked, whole);

	sieve->caught += caught;
	return caught;
}

void sieve_close(struct sieve *sieve)
{
	close_fd(&sieve->root);
	free(sieve->prefix);
	ignores_free(&sieve->ignores);
	strings_free(&sieve->tracked);
}

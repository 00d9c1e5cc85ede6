#include "runtime/lib/files/tracked.h"

#include <limits.h>
#include <string.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/git.h"
#include "runtime/lib/files/gitindex.h"
#include "runtime/lib/files/walk.h"
#include "runtime/lib/files/worktree.h"

static int ask_git(const char *folder, const char *untrusted, struct strings *paths,
		   struct error *err)
{
	static const char *const arguments[] = { "ls-files", "-z", "--full-name", NULL };
	auto_buffer struct buffer listing = { 0 };
	auto_git struct git git = { 0 };

	if (git_open(&git, folder, untrusted, err) < 0 ||
	    git_read(&git, arguments, span_of(""), &listing, err) < 0)
		return -1;
	for (struct span rest = buffer_span(&listing), path; span_split(rest, '\0', &path, &rest);)
		strings_add(paths, path.data);
	strings_sort(paths);
	return 0;
}

/*
 * Where git is missing or refuses, as for another user's repository, the index is read directly.
 * That cannot show what a sparse index leaves out, and then git's reason stands.
 */
static int read_from_host(const char *folder, const char *untrusted, struct strings *paths,
			  struct error *err)
{
	auto_worktree struct worktree worktree = { 0 };
	struct error unread;

	if (ask_git(folder, untrusted, paths, err) == 0)
		return 0;
	if (worktree_find(folder, &worktree, err) < 0 || !worktree.common)
		return -1;

	auto_fd int repository = open(worktree.own, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (repository < 0 || gitindex_read(repository, paths, &unread) < 0)
		return -1;
	for (size_t i = 0; i < paths->count; i++)
		if (span_ends(span_of(paths->items[i]), "/"))
			return -1;
	return 0;
}

/* A repository that is not within the workspace is none to the sandbox's git either. */
static int read_from_workspace(int root, const char *folder, struct strings *paths,
			       struct error *err)
{
	auto_free char *marker = xformat("./%s/.git", folder);
	auto_buffer struct buffer file = { 0 };

	if (read_optional(open_beneath(root, marker, OPEN_UNTRUSTED), marker, PATH_MAX, &file,
			  err) < 0)
		return -1;

	auto_free char *named = worktree_parse_pointer(buffer_span(&file), "gitdir: "),
		       *path = xformat("./%s/%s", folder, named ? named : ".git");
	auto_fd int repository = open_beneath(root, path, O_PATH | O_DIRECTORY);
	return repository < 0 ? fail_if_shortage(-1, path, err) :
				gitindex_read(repository, paths, err);
}

/* `folder` is from the top, and "" also stands for a checkout that encloses that. */
static int push_checkout(struct tracked *tracked, const char *folder, struct error *err)
{
	auto_free char *top = tracked->path ? worktree_top(tracked->path) : NULL,
		       *whole = path_clean(tracked->path ? tracked->path : "/", folder);
	struct checkout *checkout = tracked->checkouts + tracked->count;
	int result = 0;

	if (tracked->count == CHECKOUTS_MAX)
		return fail(err, ERR_LIMIT, "'%s' lies within over %d git repositories", folder,
			    CHECKOUTS_MAX - 1);
	tracked->count++;
	*checkout = (struct checkout){ xstrdup(folder) };
	if (!tracked->path) {
		result = read_from_workspace(tracked->root, folder, &checkout->paths, err);
	} else if (*folder) {
		result = read_from_host(whole, top ? top : tracked->path, &checkout->paths, err);
	} else if (top) {
		checkout->prefix = tracked->path + strlen(top);
		checkout->prefix += *checkout->prefix == '/';
		result = read_from_host(top, top, &checkout->paths, err);
	}
	if (result < 0 && !tracked->path)
		return fail_within(err,
				   "cannot tell which files git tracks in the workspace's '%s'",
				   *folder ? folder : ".");
	return result < 0 ? fail_within(err, "cannot tell which files git tracks in '%s'", whole) :
			    0;
}

static void pop_checkout(struct tracked *tracked)
{
	struct checkout *checkout = &tracked->checkouts[--tracked->count];

	free(checkout->folder);
	strings_free(&checkout->paths);
}

/* Whether its index has `path`, which is from the top, followed by `ending`: "" or "/" and more. */
static bool checkout_has(const struct checkout *checkout, const char *path, const char *ending)
{
	const char *prefix = checkout->prefix ? checkout->prefix : "",
		   *within = path + strlen(checkout->folder) + (*checkout->folder != '\0');
	auto_free char *wanted = xformat("%s%s%s%s", prefix, *prefix ? "/" : "", within, ending);
	const char *found = strings_first_from(&checkout->paths, wanted);

	return *ending ? span_starts(span_of(found), wanted) : strcmp(found, wanted) == 0;
}

/* A clone within an ignored folder, as in node_modules, is ignored whole. A submodule is not. */
static int enter_checkouts(struct tracked *tracked, const char *path, size_t ignored_from,
			   struct error *err)
{
	const char *end = path + strlen(tracked->checkouts[tracked->count - 1].folder);

	while ((end = strchr(end + 1, '/'))) {
		auto_free char *folder = span_dup((struct span){ path, (size_t)(end - path) }),
			       *marker = xformat("%s/.git", folder);

		if (strlen(folder) >= ignored_from &&
		    !checkout_has(&tracked->checkouts[tracked->count - 1], folder, ""))
			continue;
		int mode = mode_beneath(tracked->root, marker, err);
		if (mode < 0 || (mode > 0 && push_checkout(tracked, folder, err) < 0))
			return -1;
	}
	return 0;
}

int tracked_has(struct tracked *tracked, const char *path, size_t ignored_from, struct error *err)
{
	auto_free char *parent = path_parent(path);

	while (tracked->count > 0 &&
	       !path_is_in(parent, tracked->checkouts[tracked->count - 1].folder))
		pop_checkout(tracked);
	if ((tracked->count == 0 && push_checkout(tracked, "", err) < 0) ||
	    enter_checkouts(tracked, path, ignored_from, err) < 0)
		return -1;
	for (size_t i = 0; i < tracked->count; i++)
		if (checkout_has(&tracked->checkouts[i], path, "") ||
		    checkout_has(&tracked->checkouts[i], path, "/"))
			return 1;
	return 0;
}

void tracked_free(struct tracked *tracked)
{
	while (tracked->count > 0)
		pop_checkout(tracked);
}

#include "runtime/host/keeper/protected_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/isolate/mount.h"

/* A masked folder of the host's. Holding it open keeps its inode's number from being reused. */
struct hidden {
	const char *path;
	const char *reason; /* for stopping, if another takes its place */
	int folder;
};

struct protected_paths {
	struct keeper *keeper;
	int changes;
	struct namespaces namespaces;
	struct strings pins, files; /* inside */
	struct strings tops;        /* inside: the grants that hold those files */
	struct strings folders;     /* on the host, on the way to those */
	struct strings names;       /* in those folders, of which a change matters */
	struct strings
		redirects; /* must not appear: git would take its hooks from where they say */
	LIST(struct hidden) hidden;
	struct arena arena;
};

enum {
	APPEARANCES = IN_CREATE | IN_MOVED_TO | IN_ONLYDIR | IN_DONT_FOLLOW | IN_MASK_ADD,
	DEPARTURES = IN_DELETE | IN_MOVED_FROM,
};

static void add_once(struct strings *list, const char *text)
{
	if (!strings_contain(list, text))
		strings_add(list, text);
}

static int explain_watch(const struct grant *grant, const char *folder, struct error *err)
{
	if (errno == ENOSPC || errno == EMFILE) {
		error_set(err, errno, "%s: cannot watch '%s'", grant->origin, grant->source);
		return fail_advising(err, "raise the sysctl fs.inotify.max_user_instances or "
					  "max_user_watches, or else 'ulimit -n'");
	}
	error_set(err, errno, "%s: cannot watch '%s'", grant->origin, folder);
	return err->code == EACCES ? fail_advising(err, "make that folder readable") : -1;
}

/* A checkout on the host may remove the folders above a file, and make them again. */
static int watch_way_to(struct protected_paths *paths, const struct grant *grant, uint32_t events,
			struct error *err)
{
	auto_free char *path = xstrdup(grant->source);

	while (strlen(path) > strlen(grant->source) - grant->beneath) {
		char *slash = strrchr(path, '/');

		*slash = '\0';
		add_once(&paths->names, slash + 1);
		add_once(&paths->folders, path);
		if (inotify_add_watch(paths->changes, path, events) < 0)
			return explain_watch(grant, path, err);
	}
	return 0;
}

static int add_file(struct protected_paths *paths, const struct grant *grant, struct error *err)
{
	auto_free char *folder = path_parent(grant->source),
		       *top = span_dup(span_first(span_of(grant->path),
						  strlen(grant->path) - grant->beneath));
	auto_free char *redirect = path_clean(folder, "commondir"),
		       *objects = path_clean(folder, "objects");

	strings_add(&paths->files, grant->path);
	add_once(&paths->tops, top);
	if (span_ends(span_of(grant->source), "/config") && access(objects, F_OK) == 0 &&
	    access(redirect, F_OK) < 0)
		strings_add(&paths->redirects, redirect);
	return watch_way_to(paths, grant, APPEARANCES, err);
}

static int add_mask(struct protected_paths *paths, const struct grant *grant, struct error *err)
{
	auto_free char *reason =
		xformat("the host has removed or replaced '%s', which is hidden", grant->source);
	struct hidden *hidden = list_append(&paths->arena, &paths->hidden);

	*hidden = (struct hidden){ arena_copy_text(&paths->arena, grant->source),
				   arena_copy_text(&paths->arena, reason),
				   mount_open(AT_FDCWD, grant->source) };
	return hidden->folder < 0 ? explain_watch(grant, grant->source, err) :
				    watch_way_to(paths, grant, APPEARANCES | DEPARTURES, err);
}

int protected_paths_open(struct keeper *keeper, const struct grants *grants,
			 struct protected_paths **ret_paths, struct error *err)
{
	struct protected_paths *paths = NULL;

	for (const struct grant *grant = grants->items; grant < grants->items + grants->count;
	     grant++) {
		if (grant->kind != GRANT_PROTECT && !(grant->kind == GRANT_MASK && grant->beneath))
			continue;
		if (!paths) {
			paths = *ret_paths = xcalloc(1, sizeof(*paths));
			paths->keeper = keeper;
			namespaces_open(keeper->init_pid, &paths->namespaces);
			paths->changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
			strings_add(&paths->names, "commondir");
		}
		if (paths->changes < 0)
			return explain_watch(grant, grant->source, err);
		if ((grant->kind == GRANT_PROTECT ? add_file : add_mask)(paths, grant, err) < 0)
			return -1;
	}
	for (size_t i = 0; paths && i < grants->count; i++)
		if (grants->items[i].kind == GRANT_PIN)
			add_once(&paths->pins, grants->items[i].path);
	return 0;
}

/* A protected file may be missing. If its grant is, the file is elsewhere, and writable. */
static bool is_mount_point(const char *path)
{
	auto_fd int fd = mount_open(AT_FDCWD, path);
	struct statx status;

	return statx(fd, "", AT_EMPTY_PATH, 0, &status) == 0 &&
	       (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static bool mount_again(const struct protected_paths *paths)
{
	pid_t child = fork();
	int status = 1;

	if (child == 0) {
		if (namespaces_enter(&paths->namespaces) < 0)
			_exit(1);
		for (size_t i = 0; i < paths->tops.count; i++)
			if (!is_mount_point(paths->tops.items[i]))
				_exit(1);
		for (size_t i = 0; i < paths->pins.count; i++)
			if (mount_in_place(AT_FDCWD, paths->pins.items[i], false) < 0)
				_exit(1);
		for (size_t i = 0; i < paths->files.count; i++)
			if (mount_in_place(AT_FDCWD, paths->files.items[i], true) < 0)
				_exit(1);
		_exit(0);
	}
	return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

/* The workload may have closed the folder to keep the file there. */
static bool remove_redirect(struct keeper *keeper, const char *path)
{
	auto_free char *folder = path_parent(path),
		       *detail = xformat("removed '%s', which would have redirected git", path);
	int removed = unlink(path);

	if (removed < 0 && errno == EACCES && chmod(folder, 0700) == 0)
		removed = unlink(path);
	if (removed < 0)
		return errno == ENOENT || errno == EISDIR;
	keeper_log_provoked(keeper, "protected", detail);
	return true;
}

static bool is_in_place(const struct hidden *hidden)
{
	struct stat held, named;

	return fstat(hidden->folder, &held) == 0 && lstat(hidden->path, &named) == 0 &&
	       held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

static void on_change(int changes, short what, void *argument)
{
	const struct protected_paths *paths = argument;
	struct keeper *keeper = paths->keeper;
	_Alignas(struct inotify_event) char events[16 * 1024];
	ssize_t got = read(changes, events, sizeof(events));
	bool matters = false, is_clean = true;

	for (ssize_t at = 0; at < got;) {
		const struct inotify_event *event = (const void *)(events + at);

		matters |= (event->mask & IN_Q_OVERFLOW) ||
			   (event->len > 0 && strings_contain(&paths->names, event->name));
		at += (ssize_t)(sizeof(*event) + event->len);
	}
	for (size_t i = 0; matters && i < paths->hidden.count; i++)
		if (!is_in_place(&paths->hidden.items[i]))
			keeper_stop(keeper, paths->hidden.items[i].reason);
	for (size_t i = 0; matters && i < paths->folders.count; i++)
		inotify_add_watch(paths->changes, paths->folders.items[i], APPEARANCES);
	for (size_t i = 0; matters && i < paths->redirects.count; i++)
		is_clean &= remove_redirect(keeper, paths->redirects.items[i]);
	if (matters && paths->files.count > 0 && !(is_clean && mount_again(paths)))
		keeper_stop(keeper, "a file in a shared folder could not be protected again");
}

void protected_paths_watch(struct protected_paths *paths)
{
	if (!paths)
		return;
	/* A folder is watched before those in it, or one made in between would be missed. */
	strings_sort(&paths->folders);
	event_watch(paths->keeper->loop, paths->changes, EV_READ, on_change, paths);
}

void protected_paths_close(struct protected_paths *paths)
{
	for (size_t i = 0; paths && i < paths->redirects.count; i++)
		remove_redirect(paths->keeper, paths->redirects.items[i]);
}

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
	const char *complaint; /* for when another takes its place */
	int folder;
};

struct seals {
	int changes;
	struct namespaces namespaces;
	struct strings pins, paths; /* inside */
	struct strings tops;        /* inside: the grants that hold those paths */
	struct strings folders;     /* on the host, on the way to those */
	struct strings names;       /* whose coming or going is worth a look */

	/*
	 * git takes its settings and hooks from wherever a file of this name says. These do not
	 * exist.
	 */
	struct strings redirects;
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
static int watch_way_to(struct seals *seals, const struct grant *grant, uint32_t events,
			struct error *err)
{
	auto_free char *path = xstrdup(grant->source);

	while (strlen(path) > strlen(grant->source) - grant->beneath) {
		char *slash = strrchr(path, '/');

		*slash = '\0';
		add_once(&seals->names, slash + 1);
		add_once(&seals->folders, path);
		if (inotify_add_watch(seals->changes, path, events) < 0)
			return explain_watch(grant, path, err);
	}
	return 0;
}

static int add_seal(struct seals *seals, const struct grant *grant, struct error *err)
{
	auto_free char *folder = path_parent(grant->source),
		       *top = span_dup(span_first(span_of(grant->path),
						  strlen(grant->path) - grant->beneath));
	auto_free char *redirect = path_clean(folder, "commondir"),
		       *objects = path_clean(folder, "objects");

	strings_add(&seals->paths, grant->path);
	add_once(&seals->tops, top);
	if (span_ends(span_of(grant->source), "/config") && access(objects, F_OK) == 0 &&
	    access(redirect, F_OK) < 0)
		strings_add(&seals->redirects, redirect);
	return watch_way_to(seals, grant, APPEARANCES, err);
}

static int add_mask(struct seals *seals, const struct grant *grant, struct error *err)
{
	auto_free char *complaint =
		xformat("the host has removed or replaced '%s', which is hidden", grant->source);
	struct hidden *hidden = list_append(&seals->arena, &seals->hidden);

	*hidden = (struct hidden){ arena_copy_text(&seals->arena, grant->source),
				   arena_copy_text(&seals->arena, complaint),
				   mount_open(AT_FDCWD, grant->source) };
	return hidden->folder < 0 ? explain_watch(grant, grant->source, err) :
				    watch_way_to(seals, grant, APPEARANCES | DEPARTURES, err);
}

int seals_open(struct keeper *keeper, const struct grants *grants, struct error *err)
{
	for (const struct grant *grant = grants->items; grant < grants->items + grants->count;
	     grant++) {
		if (grant->kind != GRANT_SEAL && !(grant->kind == GRANT_MASK && grant->beneath))
			continue;
		if (!keeper->seals) {
			keeper->seals = xcalloc(1, sizeof(*keeper->seals));
			namespaces_open(keeper->init_pid, &keeper->seals->namespaces);
			keeper->seals->changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
			strings_add(&keeper->seals->names, "commondir");
		}
		if (keeper->seals->changes < 0)
			return explain_watch(grant, grant->source, err);
		if ((grant->kind == GRANT_SEAL ? add_seal : add_mask)(keeper->seals, grant, err) <
		    0)
			return -1;
	}
	for (size_t i = 0; keeper->seals && i < grants->count; i++)
		if (grants->items[i].kind == GRANT_PIN)
			add_once(&keeper->seals->pins, grants->items[i].path);
	return 0;
}

/* A sealed file may be missing. Its grant may not, or the file is somewhere else and writable. */
static bool is_mount_point(const char *path)
{
	auto_fd int fd = mount_open(AT_FDCWD, path);
	struct statx status;

	return statx(fd, "", AT_EMPTY_PATH, 0, &status) == 0 &&
	       (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static bool mount_again(const struct seals *seals)
{
	pid_t child = fork();
	int status = 1;

	if (child == 0) {
		if (namespaces_enter(&seals->namespaces) < 0)
			_exit(1);
		for (size_t i = 0; i < seals->tops.count; i++)
			if (!is_mount_point(seals->tops.items[i]))
				_exit(1);
		for (size_t i = 0; i < seals->pins.count; i++)
			if (mount_in_place(AT_FDCWD, seals->pins.items[i], false) < 0)
				_exit(1);
		for (size_t i = 0; i < seals->paths.count; i++)
			if (mount_in_place(AT_FDCWD, seals->paths.items[i], true) < 0)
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
	struct keeper *keeper = argument;
	const struct seals *seals = keeper->seals;
	_Alignas(struct inotify_event) char events[16 * 1024];
	ssize_t got = read(changes, events, sizeof(events));
	bool matters = false, sound = true;

	for (ssize_t at = 0; at < got;) {
		const struct inotify_event *event = (const void *)(events + at);

		matters |= (event->mask & IN_Q_OVERFLOW) ||
			   (event->len > 0 && strings_contain(&seals->names, event->name));
		at += (ssize_t)(sizeof(*event) + event->len);
	}
	for (size_t i = 0; matters && i < seals->hidden.count; i++)
		if (!is_in_place(&seals->hidden.items[i]))
			keeper_stop(keeper, seals->hidden.items[i].complaint);
	for (size_t i = 0; matters && i < seals->folders.count; i++)
		inotify_add_watch(seals->changes, seals->folders.items[i], APPEARANCES);
	for (size_t i = 0; matters && i < seals->redirects.count; i++)
		sound &= remove_redirect(keeper, seals->redirects.items[i]);
	if (matters && seals->paths.count > 0 && !(sound && mount_again(seals)))
		keeper_stop(keeper, "a file in a shared folder could not be protected again");
}

void seals_watch(struct keeper *keeper)
{
	if (!keeper->seals)
		return;

	/*
	 * A folder is watched before those in it, or one that is made in between would be missed.
	 */
	strings_sort(&keeper->seals->folders);
	event_watch(keeper->loop, keeper->seals->changes, EV_READ, on_change, keeper);
}

void seals_close(struct keeper *keeper)
{
	for (size_t i = 0; keeper->seals && i < keeper->seals->redirects.count; i++)
		remove_redirect(keeper, keeper->seals->redirects.items[i]);
}

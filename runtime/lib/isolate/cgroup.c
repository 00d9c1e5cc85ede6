#include "runtime/lib/isolate/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/random.h"
#include "runtime/lib/isolate/scope.h"

#define HIERARCHY "/sys/fs/cgroup"
#define PREFIX "cordon-sandbox-"

enum { FILE_MAX = 16 * 1024, NEEDED = CGROUP_MEMORY | CGROUP_PIDS };

static unsigned controllers_below(int folder)
{
	auto_buffer struct buffer file = { 0 };
	unsigned found = 0;

	file_read(folder, "cgroup.subtree_control", FILE_MAX, &file);
	for (struct span rest = buffer_span(&file), word; span_next(&rest, " \n", &word);)
		found |= span_is(word, "memory") ? CGROUP_MEMORY :
			 span_is(word, "pids")   ? CGROUP_PIDS :
			 span_is(word, "cpu")    ? CGROUP_CPU :
						   0;
	return found;
}

/* Of a file that holds a number or "max", and perhaps more after that. */
static uint64_t limit_in(int folder, const char *name)
{
	auto_buffer struct buffer file = { 0 };
	uint64_t limit;

	file_read(folder, name, FILE_MAX, &file);

	struct span text = buffer_span(&file);
	return span_to_number(span_first(text, span_until(text, " \n")), UINT64_MAX, &limit) ?
		       limit :
		       UINT64_MAX;
}

static bool is_limited(int folder)
{
	return (limit_in(folder, "memory.max") & limit_in(folder, "memory.high") &
		limit_in(folder, "cpu.max")) != UINT64_MAX;
}

/* `listing` is the text of some /proc/PID/cgroup. */
static char *path_in(struct span listing)
{
	for (struct span line; span_next(&listing, "\n", &line);)
		if (span_starts(line, "0::/") && !span_starts(line, "0::/.."))
			return xformat(HIERARCHY "%.*s",
				       SPAN_ARGS(span_after(line, strlen("0::"))));
	return NULL;
}

static char *own_cgroup(void)
{
	auto_buffer struct buffer file = { 0 };
	struct statfs filesystem;

	if (statfs(HIERARCHY, &filesystem) < 0 || filesystem.f_type != CGROUP2_SUPER_MAGIC)
		return NULL;
	file_read(AT_FDCWD, "/proc/self/cgroup", FILE_MAX, &file);
	return path_in(buffer_span(&file));
}

struct place {
	int folder; /* where the sandbox's cgroup can go, or -1 */
	unsigned controllers;
	bool is_managed;    /* systemd writes there, and has to be asked for a scope */
	uint64_t processes; /* the least pids.max from there down to the caller */
};

/* Whether it is the top of the tree of the systemd that serves this user. */
static bool is_managers(const char *path)
{
	auto_free char *unit = xformat("/user@%u.service", geteuid());

	return geteuid() == 0 ? strcmp(path, HIERARCHY) == 0 : span_ends(span_of(path), unit);
}

/* A user's own systemd has that mark too. */
static bool is_delegated(int folder, const char *path)
{
	return fgetxattr(folder, "user.delegate", NULL, 0) > 0 &&
	       !span_starts(span_of(strrchr(path, '/')), "/user@");
}

/*
 * A cgroup that holds processes cannot have controlled children, so the sandbox's goes beside the
 * caller's, or further up. That must not let it out of a limit that the caller is under. With
 * systemd each cgroup has one writer, and only a unit that is marked as delegated is not systemd's.
 */
static struct place find_place(bool may_ask)
{
	bool has_systemd = access("/run/systemd/system", F_OK) == 0;
	uint64_t processes = UINT64_MAX;

	for (auto_free char *path = own_cgroup(); path && path_within(path, HIERARCHY);) {
		auto_fd int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		auto_free char *child = path;
		unsigned controllers = controllers_below(folder);
		bool is_managed = has_systemd && is_managers(child);
		bool is_ours = !has_systemd || is_delegated(folder, child);

		path = path_parent(child);
		if ((controllers & NEEDED) == NEEDED &&
		    (is_managed ? may_ask : is_ours && processes == UINT64_MAX) &&
		    faccessat(folder, "cgroup.procs", W_OK, 0) == 0 &&
		    faccessat(folder, ".", W_OK, 0) == 0)
			return (struct place){ take_fd(&folder), controllers, is_managed,
					       processes };
		if (is_managed || is_limited(folder))
			break;
		processes = smaller(processes, limit_in(folder, "pids.max"));
	}
	return (struct place){ -1 };
}

unsigned cgroup_probe(bool may_ask)
{
	struct place place = find_place(may_ask);

	close_fd(&place.folder);
	return place.controllers;
}

/* The scope is Cordon's own, so its one process may be moved down to make room for controllers. */
static int open_scope(uint64_t processes, int *ret_hold)
{
	static const char *const controllers[] = { "+memory", "+pids", "+cpu" };
	auto_buffer struct buffer listing = { 0 };
	pid_t holder;

	*ret_hold = scope_start(processes, &holder, &listing);

	auto_free char *path = path_in(buffer_span(&listing)), *pid = xformat("%d", holder);
	auto_fd int scope = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	if (scope < 0 || mkdirat(scope, "holder", 0700) < 0 ||
	    file_put(scope, "holder/cgroup.procs", pid) < 0)
		return -1;
	for (size_t i = 0; i < COUNT(controllers); i++)
		file_put(scope, "cgroup.subtree_control", controllers[i]);
	return (controllers_below(scope) & NEEDED) == NEEDED ? take_fd(&scope) : -1;
}

/* Until it is locked, another keeper may take the new folder for a leftover. */
void cgroup_make(struct cgroup *cgroup, bool may_ask)
{
	struct place place = find_place(may_ask);

	cgroup->folder = cgroup->hold = -1;
	if (place.is_managed) {
		close_fd(&place.folder);
		place.folder = open_scope(place.processes, &cgroup->hold);
		place.controllers = controllers_below(place.folder);
	}
	cgroup->parent = place.folder;
	cgroup->controllers = place.controllers;
	snprintf(cgroup->name, sizeof(cgroup->name), PREFIX "%016" PRIx64, random_number());
	while (cgroup->parent >= 0 && mkdirat(cgroup->parent, cgroup->name, 0700) == 0) {
		cgroup->folder =
			openat(cgroup->parent, cgroup->name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (flock(cgroup->folder, LOCK_EX) == 0 &&
		    faccessat(cgroup->parent, cgroup->name, F_OK, 0) == 0)
			return;
		close_fd(&cgroup->folder);
	}
	close_fd(&cgroup->parent);
	close_fd(&cgroup->hold);
	cgroup->controllers = 0;
}

void cgroup_remove(struct cgroup *cgroup)
{
	auto_dir DIR *dir = cgroup->controllers ? dir_open(cgroup->parent, ".") : NULL;

	if (!dir)
		return;
	unlinkat(cgroup->parent, cgroup->name, AT_REMOVEDIR);
	for (const struct dirent *entry; (entry = dir_next(dir));) {
		auto_fd int other = span_starts(span_of(entry->d_name), PREFIX) ?
					    openat(cgroup->parent, entry->d_name,
						   O_RDONLY | O_DIRECTORY | O_CLOEXEC) :
					    -1;

		if (other >= 0 && flock(other, LOCK_EX | LOCK_NB) == 0)
			unlinkat(cgroup->parent, entry->d_name, AT_REMOVEDIR);
	}
	close_fd(&cgroup->folder);
	close_fd(&cgroup->parent);
	close_fd(&cgroup->hold);
	cgroup->controllers = 0;
}

int cgroup_set(const struct cgroup *cgroup, const char *file, uint64_t value, struct error *err)
{
	auto_free char *text = xformat("%" PRIu64, value);

	if (file_put(cgroup->folder, file, text) < 0)
		return fail(err, errno, "cannot set the cgroup's %s to %s", file, text);
	return 0;
}

uint64_t cgroup_get(const struct cgroup *cgroup, const char *file, const char *key)
{
	auto_buffer struct buffer text = { 0 };
	uint64_t number = 0;

	file_read(cgroup->folder, file, FILE_MAX, &text);
	for (struct span rest = buffer_span(&text), line, name; span_next(&rest, "\n", &line);)
		if (!key || (span_split(line, ' ', &name, &line) && span_is(name, key)))
			span_to_number(line, UINT64_MAX, &number);
	return number;
}

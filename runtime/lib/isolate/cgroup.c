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
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/random.h"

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

static bool is_limited(int folder)
{
	static const char *const files[] = { "memory.max", "memory.high", "cpu.max" };

	for (size_t i = 0; i < COUNT(files); i++) {
		auto_buffer struct buffer file = { 0 };

		if (file_read(folder, files[i], FILE_MAX, &file) == 0 &&
		    !span_starts(buffer_span(&file), "max"))
			return true;
	}
	return false;
}

static char *own_cgroup(void)
{
	auto_buffer struct buffer file = { 0 };
	struct statfs filesystem;

	if (statfs(HIERARCHY, &filesystem) < 0 || filesystem.f_type != CGROUP2_SUPER_MAGIC)
		return NULL;
	file_read(AT_FDCWD, "/proc/self/cgroup", FILE_MAX, &file);
	for (struct span rest = buffer_span(&file), line; span_next(&rest, "\n", &line);)
		if (span_starts(line, "0::/") && !span_starts(line, "0::/.."))
			return xformat(HIERARCHY "%.*s",
				       SPAN_ARGS(span_after(line, strlen("0::"))));
	return NULL;
}

/*
 * A cgroup that holds processes cannot have controlled children, so the sandbox's goes beside the
 * caller's. That must not let it out of a limit that the caller is under.
 */
static int open_parent(unsigned *ret_controllers)
{
	for (auto_free char *path = own_cgroup(); path && path_within(path, HIERARCHY);) {
		auto_fd int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		auto_free char *child = path;

		path = path_parent(child);
		*ret_controllers = controllers_below(folder);
		if ((*ret_controllers & NEEDED) == NEEDED &&
		    faccessat(folder, "cgroup.procs", W_OK, 0) == 0 &&
		    faccessat(folder, ".", W_OK, 0) == 0)
			return take_fd(&folder);
		if (is_limited(folder))
			break;
	}
	*ret_controllers = 0;
	return -1;
}

unsigned cgroup_probe(void)
{
	unsigned controllers;
	auto_fd int parent = open_parent(&controllers);

	return parent < 0 ? 0 : controllers;
}

/* Until it is locked, another keeper may take the new folder for a leftover. */
void cgroup_make(struct cgroup *cgroup)
{
	cgroup->folder = -1;
	cgroup->parent = open_parent(&cgroup->controllers);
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

#include "runtime/lib/isolate/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/files/walk.h"
#include "runtime/lib/isolate/container.h"

int mount_open(int at, const char *path)
{
	return file_open_resolving(at, path, O_PATH, RESOLVE_NO_SYMLINKS);
}

/* Private, or what is mounted on the copy would also appear on the host. */
static int clone_with(int source, struct mount_attr attributes)
{
	auto_fd int tree = open_tree(
		source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);

	attributes.propagation = MS_PRIVATE;
	if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes,
				      sizeof(attributes)) < 0)
		return -1;
	return take_fd(&tree);
}

int mount_clone(int source, uint64_t attributes)
{
	return clone_with(source, (struct mount_attr){ .attr_set = attributes });
}

/* A mapping is carried by a user namespace, and one of those needs a process to begin with. */
static int make_mapping(const struct stat *owner, struct identity identity)
{
	auto_fd int pidfd = -1, mapping = -1;
	pid_t parent = getpid();
	struct error err;
	pid_t child = namespaces_fork(CLONE_NEWUSER, &pidfd, &err);

	if (child == 0) {
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
			pause();
		_exit(0);
	}
	if (child < 0)
		return -1;

	auto_free char *path = xformat("/proc/%d/ns/user", child);
	if (namespaces_map(child, owner->st_uid, owner->st_gid, identity, &err) == 0)
		mapping = open(path, O_RDONLY | O_CLOEXEC);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	return take_fd(&mapping);
}

int mount_clone_for(int source, uint64_t attributes, struct identity identity)
{
	struct stat owner;
	auto_fd int mapping = fstat(source, &owner) < 0 ? -1 : make_mapping(&owner, identity);

	if (mapping < 0)
		return -1;
	return clone_with(source, (struct mount_attr){ .attr_set = attributes | MOUNT_ATTR_IDMAP,
						       .userns_fd = (unsigned)mapping });
}

int mount_new(const char *type, const char *options, unsigned attributes)
{
	auto_fd int context = fsopen(type, FSOPEN_CLOEXEC);
	auto_free char *pairs = xformat("source=%s,%s", type, options);

	if (context < 0)
		return -1;
	for (char *rest = pairs, *value; (value = strsep(&rest, ",")) && *value;) {
		const char *key = strsep(&value, "=");

		if (fsconfig(context, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, key, value,
			     0) < 0)
			return -1;
	}
	if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, attributes);
}

int mount_new_proc(struct error *err)
{
	int proc = mount_new("proc", "", MOUNT_SAFE | MOUNT_ATTR_NOEXEC);

	if (proc >= 0)
		return proc;
	error_set(err, errno, "cannot mount the sandbox's /proc");
	return err->code == EPERM ? container_advise(CONTAINER_PROC, err) : -1;
}

int mount_change(int mount, uint64_t set, uint64_t clear, bool recursively)
{
	struct mount_attr attributes = { .attr_set = set, .attr_clr = clear };

	return mount_setattr(mount, "", AT_EMPTY_PATH | (recursively ? AT_RECURSIVE : 0),
			     &attributes, sizeof(attributes));
}

static int open_or_make(int parent, const char *name, bool is_folder)
{
	int fd = mount_open(parent, name);

	if (fd >= 0 || errno != ENOENT)
		return fd;
	if ((is_folder ? mkdirat(parent, name, 0755) : mknodat(parent, name, S_IFREG | 0644, 0)) <
	    0)
		return -1;
	return mount_open(parent, name);
}

int mount_make_parents(int root, const char *path)
{
	struct span rest = { path, (size_t)(strrchr(path, '/') - path) }, part;
	auto_fd int folder = fcntl(root, F_DUPFD_CLOEXEC, 0);

	while (folder >= 0 && span_next(&rest, "/", &part)) {
		auto_free char *name = span_dup(part);
		auto_fd int parent = take_fd(&folder);

		folder = open_or_make(parent, name, true);
	}
	return take_fd(&folder);
}

int mount_attach(int tree, int root, const char *path)
{
	auto_fd int parent = mount_make_parents(root, path), point = -1;
	struct stat status;

	if (parent < 0 || fstat(tree, &status) < 0)
		return -1;
	point = open_or_make(parent, strrchr(path, '/') + 1, S_ISDIR(status.st_mode));
	if (point < 0)
		return -1;
	return move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

static int try_in_place(int root, const char *path, bool read_only)
{
	auto_fd int point = open_beneath(root, path + 1, O_PATH | O_NOFOLLOW);
	struct statvfs filesystem;
	struct statx status;

	if (point < 0)
		return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
	if (statx(point, "", AT_EMPTY_PATH, 0, &status) < 0 || fstatvfs(point, &filesystem) < 0)
		return -1;
	if ((status.stx_attributes & STATX_ATTR_MOUNT_ROOT) &&
	    (!read_only || (filesystem.f_flag & ST_RDONLY)))
		return 0;

	auto_fd int tree = mount_clone(point, read_only ? MOUNT_READ : MOUNT_SAFE);
	if (tree < 0 ||
	    move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
		return -1;
	return 1;
}

/* The kernel refuses with ENOENT or EINVAL if the host replaced the file after it was opened. */
int mount_in_place(int root, const char *path, bool read_only)
{
	int result, tries = MOUNT_TRIES_MAX;

	do
		result = try_in_place(root, path, read_only);
	while (result < 0 && (errno == ENOENT || errno == EINVAL) && --tries > 0);
	return result;
}

/* A tree that is not yet attached counts as a mount namespace. */
int mount_explain(struct error *err)
{
	if (err->code != ENOSPC)
		return -1;
	return fail_advising(err, "unless the disk is full, raise the sysctl "
				  "user.max_mnt_namespaces or fs.mount-max");
}

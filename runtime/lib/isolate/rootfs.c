#include "runtime/lib/isolate/rootfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/isolate/aliases.h"
#include "runtime/lib/isolate/etc.h"
#include "runtime/lib/isolate/mount.h"
#include "runtime/lib/isolate/overlay.h"
#include "runtime/lib/wire/layout.h"

static const struct {
	const char *inside;
	uint64_t attributes;
	enum use use;
} own_folders[OWN_FOLDERS] = {
	[OWN_WORKSPACE] = { SANDBOX_WORKSPACE, MOUNT_SAFE, USE_WRITE },
	[OWN_HOME] = { SANDBOX_HOME, MOUNT_SAFE, USE_WRITE },
	[OWN_TRUST] = { SANDBOX_TRUST, MOUNT_READ, USE_READ },
};

static void allow(struct rootfs *rootfs, const char *path, enum use use)
{
	*list_append(&rootfs->grants.arena, &rootfs->places) = (struct place){ path, use };
}

static uint64_t own_attributes(const struct rootfs *rootfs, int folder)
{
	return rootfs->is_read_only ? MOUNT_READ : own_folders[folder].attributes;
}

static int gather(const char *path, uint64_t attributes, int *ret_tree, struct error *err)
{
	auto_fd int source = mount_open(AT_FDCWD, path);

	*ret_tree = source < 0 ? -1 : mount_clone(source, attributes);
	return *ret_tree < 0 ? fail(err, errno, "cannot open the sandbox's folder '%s'", path) : 0;
}

int rootfs_gather(struct rootfs *rootfs, struct error *err)
{
	auto_free char *trust = xformat("%s/public", rootfs->authority);
	const char *const sources[OWN_FOLDERS] = { "workspace", "home", trust };

	if (mount(NULL, "/", NULL, MS_PRIVATE | MS_REC, NULL) < 0) {
		error_set(err, errno, "cannot take over the sandbox's mounts");
		return namespaces_explain(err);
	}
	if (chdir(rootfs->folder) < 0)
		return fail(err, errno, "cannot enter '%s'", rootfs->folder);
	for (int i = 0; i < OWN_FOLDERS; i++)
		if (gather(sources[i], own_attributes(rootfs, i), &rootfs->own[i], err) < 0)
			return -1;
	if (*rootfs->image && (gather(rootfs->image, MOUNT_READ, &rootfs->lower, err) < 0 ||
			       gather("layer", MOUNT_SAFE, &rootfs->layer, err) < 0))
		return -1;
	return grants_open(&rootfs->grants, err);
}

/*
 * The new root goes on top of the old one, which takes up no name. Absolute paths still lead into
 * the old one, and relative paths now into the new.
 */
static int make_root(struct rootfs *rootfs, struct error *err)
{
	/* /tmp and its fellows get half the memory, which leaves room for a command to empty them.
	 */
	auto_free char *options = xformat(rootfs->memory ? "mode=0755,size=%" PRIu64 : "mode=0755",
					  rootfs->memory / 2);

	rootfs->root = mount_new("tmpfs", options, MOUNT_SAFE);
	if (rootfs->root < 0 ||
	    move_mount(rootfs->root, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0 ||
	    fchdir(rootfs->root) < 0)
		return fail(err, errno, "cannot make the sandbox's root");
	mount_plan_add(&rootfs->mounts, "/", *rootfs->image ? MOUNT_SAFE : MOUNT_READ);
	allow(rootfs, "/", *rootfs->image ? USE_WRITE : USE_LIST);
	return 0;
}

/* Runtimes size their heaps by what they find here. These are plain files, and enforce nothing. */
static int show_limit(struct rootfs *rootfs, struct error *err)
{
	static const char *const files[] = { "memory.max", "memory.high",
					     "memory/memory.limit_in_bytes",
					     "memory/memory.soft_limit_in_bytes" };
	auto_free char *text = xformat("%" PRIu64 "\n", rootfs->memory);

	for (size_t i = 0; rootfs->memory && i < COUNT(files); i++) {
		auto_free char *path = xformat("sys/fs/cgroup/%s", files[i]);

		if (path_make_folders("sys/fs/cgroup/memory", 0755) < 0 ||
		    file_create(AT_FDCWD, path, 0644, span_of(text)) < 0)
			return fail(err, errno, "cannot show the memory limit in the sandbox");
	}
	return 0;
}

static int show_system(struct rootfs *rootfs, struct error *err)
{
	for (const char *const *folder = system_folders; *folder && !*rootfs->image; folder++) {
		int mounted = etc_mirror(*folder, MOUNT_READ, &rootfs->mounts);

		if (mounted < 0)
			return fail(err, errno, "cannot show '%s' in the sandbox", *folder);
		if (mounted)
			allow(rootfs, *folder, USE_READ);
	}
	if (path_make_folders("sys/devices/system", 0755) < 0 ||
	    etc_mirror(PROCESSORS_FOLDER, MOUNT_READ, &rootfs->mounts) < 0)
		return fail(err, errno, "cannot show the processors in the sandbox");
	allow(rootfs, "/sys", USE_READ);
	allow(rootfs, "/etc", USE_READ);
	if (!*rootfs->image && etc_build(rootfs->hostname, rootfs->folder, rootfs->has_e2b_user,
					 &rootfs->mounts, err) < 0)
		return -1;
	for (size_t i = 0; i < COUNT(shown_of_var) && !*rootfs->image; i++)
		if (access(shown_of_var[i], F_OK) == 0)
			allow(rootfs, shown_of_var[i], USE_READ);
	/* One call for all those mounts. The root itself has more to be made in it. */
	if (mount_change(rootfs->root, MOUNT_READ, 0, true) < 0 ||
	    mount_change(rootfs->root, 0, MOUNT_ATTR_RDONLY, false) < 0)
		return fail(err, errno, "cannot make the host's folders read-only");
	return 0;
}

/* Makes one mount read-only, and leaves those on it as they are. Takes the descriptor. */
static int freeze(int taken)
{
	auto_fd int mount = taken;

	return mount < 0 ? -1 : mount_change(mount, MOUNT_ATTR_RDONLY, 0, false);
}

/* The nodes are the host's. Read-only, they can be written to, but their times cannot be set. */
static int make_devices(struct rootfs *rootfs, struct error *err)
{
	static const char *const devices[] = {
		"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty",
	};
	static const char *const links[][2] = {
		{ "dev/fd", "/proc/self/fd" },       { "dev/stdin", "/proc/self/fd/0" },
		{ "dev/stdout", "/proc/self/fd/1" }, { "dev/stderr", "/proc/self/fd/2" },
		{ "dev/ptmx", "pts/ptmx" },
	};
	auto_fd int terminals = mount_new("devpts", "mode=0620,ptmxmode=0666",
					  MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);

	if (terminals < 0 || mount_attach(terminals, rootfs->root, "/dev/pts") < 0)
		return fail(err, errno, "cannot mount the sandbox's /dev/pts");
	mount_plan_add(&rootfs->mounts, "/dev/pts", MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
	for (size_t i = 0; i < COUNT(devices); i++) {
		int mounted = etc_mirror(devices[i], MOUNT_ATTR_RDONLY, &rootfs->mounts);

		if (mounted < 0 ||
		    (mounted && freeze(mount_open(rootfs->root, devices[i] + 1)) < 0))
			return fail(err, errno, "cannot show '%s' in the sandbox", devices[i]);
	}
	for (size_t i = 0; i < COUNT(links); i++)
		if (symlink(links[i][1], links[i][0]) < 0)
			return fail(err, errno, "cannot make the sandbox's /%s", links[i][0]);
	allow(rootfs, "/dev", USE_KERNEL);
	return 0;
}

static int make_proc(struct rootfs *rootfs, struct error *err)
{
	auto_fd int proc = mount_new_proc(err);

	if (proc < 0)
		return -1;
	if (mount_attach(proc, rootfs->root, "/proc") < 0)
		return fail(err, errno, "cannot attach the sandbox's /proc");
	mount_plan_add(&rootfs->mounts, "/proc", MOUNT_SAFE | MOUNT_ATTR_NOEXEC);
	/* Keyrings have no namespace, and this file would list the user's. */
	if (mount("dev/null", "proc/keys", NULL, MS_BIND, NULL) == 0)
		mount_plan_add(&rootfs->mounts, "/proc/keys", MOUNT_ATTR_RDONLY);
	else if (errno != ENOENT)
		return fail(err, errno, "cannot mask the sandbox's /proc/keys");
	/* uid 0 owns the settings of its namespaces, and needs no capability to change them. */
	if (*rootfs->image && mount_in_place(rootfs->root, "/proc/sys", true) < 0)
		return fail(err, errno, "cannot make the sandbox's /proc/sys read-only");
	if (*rootfs->image)
		mount_plan_add(&rootfs->mounts, "/proc/sys", MOUNT_READ);
	allow(rootfs, "/proc", USE_KERNEL);
	return 0;
}

/* Each is mounted on itself, and so stays writable when the root no longer is. */
static int make_temporary_folders(struct rootfs *rootfs, struct error *err)
{
	static const char *const folders[] = { "/tmp", "/var/tmp", "/dev/shm" };

	for (size_t i = 0; i < COUNT(folders); i++) {
		const char *inside = folders[i] + 1;

		if (path_make_folders(inside, 0755) < 0 || chmod(inside, 01777) < 0 ||
		    mount(inside, inside, NULL, MS_BIND, NULL) < 0)
			return fail(err, errno, "cannot make the sandbox's %s", folders[i]);
		mount_plan_add(&rootfs->mounts, folders[i], MOUNT_SAFE);
		allow(rootfs, folders[i], USE_WRITE);
	}
	return 0;
}

/* An image's links could lead anywhere, so from here on no path in the root is followed. */
static int lay_image(struct rootfs *rootfs, struct error *err)
{
	if (!*rootfs->image)
		return 0;

	auto_fd int lower = rootfs->lower, layer = rootfs->layer;
	mount_plan_add(&rootfs->mounts, "/dev", MOUNT_READ);
	mount_plan_add(&rootfs->mounts, "/sys", MOUNT_READ);
	if (overlay_lay(&rootfs->root, lower, layer, rootfs->hostname, err) < 0)
		return -1;
	if ((rootfs->dev = mount_open(rootfs->root, "dev")) < 0 ||
	    (rootfs->sys = mount_open(rootfs->root, "sys")) < 0)
		return fail(err, errno, "cannot enter the sandbox's image");
	return 0;
}

static int attach_folders(struct rootfs *rootfs, struct error *err)
{
	for (int i = 0; i < OWN_FOLDERS; i++) {
		auto_fd int tree = take_fd(&rootfs->own[i]);
		const char *inside =
			i == OWN_TRUST && *rootfs->image ? IMAGE_TRUST : own_folders[i].inside;

		if (mount_attach(tree, rootfs->root, inside) < 0)
			return fail(err, errno, "cannot mount the sandbox's %s", inside);
		mount_plan_add(&rootfs->mounts, inside, own_attributes(rootfs, i));
		allow(rootfs, inside, own_folders[i].use);
	}
	return grants_attach(&rootfs->grants, rootfs->root, &rootfs->places, &rootfs->mounts, err);
}

/* A grant or an image that has something there keeps it, and a full disk does not stop a start. */
static int make_aliases(struct rootfs *rootfs, struct error *err)
{
	for (size_t i = 0; i < COUNT(folder_aliases); i++) {
		const char *path = folder_aliases[i].path;

		if (folder_aliases[i].not_in_image && *rootfs->image)
			continue;

		auto_fd int parent = mount_make_parents(rootfs->root, path);
		auto_free char *name = path_leaf(path);

		if ((parent < 0 || symlinkat(folder_aliases[i].target, parent, name) < 0) &&
		    errno != EEXIST && errno != ENOSPC && errno != EDQUOT)
			return fail(err, errno, "cannot make the sandbox's %s", path);
	}
	return 0;
}

/* An image may have a folder of that name, which then is the home. One for a grant cannot be. */
static int check_e2b_home(struct rootfs *rootfs, struct error *err)
{
	if (!rootfs->has_e2b_user || *rootfs->image ||
	    readlinkat(rootfs->root, &E2B_HOME[1], &(char){ 0 }, 1) > 0)
		return 0;
	return fail(err, ERR_INVALID,
		    "a grant is in the way of the sandbox's " E2B_HOME
		    "; grant nothing beneath it, or set 'user = sandbox' under [process]");
}

static int leave_host(struct rootfs *rootfs, struct error *err)
{
	auto_fd int root = take_fd(&rootfs->root);

	if ((*rootfs->image ? freeze(rootfs->dev) < 0 || freeze(rootfs->sys) < 0 :
			      freeze(take_fd(&root)) < 0) ||
	    syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
		return fail(err, errno, "cannot move into the sandbox's root");
	return 0;
}

/* The mount over a protected file falls off if the host replaces the file, so that is retried. */
static int check_mounts(struct rootfs *rootfs, struct error *err)
{
	cleanup_with(mount_plan_free) struct mount_plan plan = rootfs->mounts;
	int tries = MOUNT_TRIES_MAX;

	rootfs->mounts = (struct mount_plan){ 0 };
	do {
		auto_buffer struct buffer table = { 0 };

		if (file_read(AT_FDCWD, "/proc/self/mountinfo", SIZE_MAX - 1, &table) < 0)
			return fail(err, errno, "cannot read the sandbox's mount table");
		if (mount_plan_check(&plan, buffer_span(&table), err) == 0)
			return 0;
	} while (--tries > 0 && grants_protect_again(&rootfs->grants));
	return fail_advising(err, "if the host was changing that path just now, try again; "
				  "otherwise report this as a fault of Cordon's");
}

int rootfs_enter(struct rootfs *rootfs, struct error *err)
{
	static int (*const steps[])(struct rootfs *, struct error *) = {
		make_root,
		show_system, /* before the rest: it ends by making every mount read-only */
		show_limit,
		make_devices,
		make_proc, /* while the host's is still mounted, as the kernel requires */
		make_temporary_folders,
		lay_image,
		attach_folders, /* late, because a grant may lie within any of the above */
		make_aliases,
		check_e2b_home,
		leave_host,
		check_mounts,
	};

	for (size_t i = 0; i < COUNT(steps); i++)
		if (steps[i](rootfs, err) < 0)
			return -1;
	return 0;
}

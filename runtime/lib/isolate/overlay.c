#include "runtime/lib/isolate/overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/walk.h"
#include "runtime/lib/isolate/etc.h"
#include "runtime/lib/isolate/mount.h"
#include "runtime/lib/wire/layout.h"

/*
 * A folder of Cordon's hides a link of the same name in the image, so these can always be mounted
 * on. The first few are carried over.
 */
enum { CARRIED = 5 };
static const char *const mount_points[] = {
	"/dev", "/proc", "/sys", "/tmp", "/var/tmp", SANDBOX_WORKSPACE, SANDBOX_HOME, IMAGE_TRUST
};

/* clang-format off */
/* Each is made if the image has the folder `sign`. */
static const struct { const char *sign, *path, *text, *target; } files[] = {
	/* apt checks that it has really become another user. */
	{ "etc/apt", "etc/apt/apt.conf.d/00cordon", "APT::Sandbox::User \"root\";\n" },
	/* To sync a file dpkg opens it for writing, which takes a capability if it is read-only. */
	{ "etc/dpkg", "etc/dpkg/dpkg.cfg.d/cordon", "force-unsafe-io\n" },
	{ "etc/apt", "etc/chromium/policies/managed/cordon.json",
	  .target = IMAGE_TRUST "/" TRUST_CHROMIUM },
	{ "etc/apt", CHROMIUM_FLAGS_FILE, CHROMIUM_FLAGS_TEXT },
	/* /etc/profile sets PATH anew. */
	{ "etc/profile.d", "etc/profile.d/cordon.sh", "PATH=${" TOOLS_VARIABLE "-}$PATH\n" },
	/* For when a package makes the bundle anew */
	{ "usr/local/share", "usr/local/share/ca-certificates/cordon.crt",
	  .target = IMAGE_TRUST "/" TRUST_CA },
};
/* clang-format on */

void overlay_list_own(struct strings *paths)
{
	for (size_t i = 0; i < COUNT(mount_points); i++)
		strings_add(paths, mount_points[i]);
	for (size_t i = 0; i < COUNT(files); i++)
		strings_adopt(paths, xformat("/%s", files[i].path));
	etc_list_own(paths);
}

/* The current folder is where they go. */
static int write_own_files(int lower, const char *hostname)
{
	for (size_t i = 0; i < COUNT(mount_points); i++)
		if (path_make_folders(mount_points[i] + 1, 0755) < 0)
			return -1;
	for (size_t i = 0; i < COUNT(files); i++) {
		auto_fd int sign = open_beneath(lower, files[i].sign, O_PATH | O_DIRECTORY);
		auto_free char *folder = path_parent(files[i].path);

		if (sign >= 0 && (path_make_folders(folder, 0755) < 0 ||
				  (files[i].target ? symlink(files[i].target, files[i].path) :
						     file_create(AT_FDCWD, files[i].path, 0644,
								 span_of(files[i].text))) < 0))
			return -1;
	}
	return etc_link_trust(lower, IMAGE_TRUST) < 0 ? -1 : etc_write_network(hostname);
}

static int make_overlay(int root, int lower, int layer, const char *hostname, struct error *err)
{
	if (mkdir("own", 0755) < 0 || chdir("own") < 0 || write_own_files(lower, hostname) < 0 ||
	    fchdir(root) < 0 || mount_attach(lower, root, "/lower") < 0 ||
	    mount_attach(layer, root, "/layer") < 0)
		return fail(err, errno, "cannot prepare the sandbox's image");

	int overlay = mount_new(
		"overlay", "lowerdir=own:lower,upperdir=layer/upper,workdir=layer/work,userxattr",
		MOUNT_SAFE);
	if (overlay >= 0)
		return overlay;
	error_set(err, errno, "cannot mount the sandbox's image");
	return fail_advising(err, "that needs the overlay module, and CORDON_HOME on a "
				  "local filesystem that is no overlay itself");
}

/*
 * The overlay takes the tmpfs's place on top of the host's root. If the tmpfs stayed there, it and
 * not the host's root would be what is unmounted after pivot_root.
 */
static int replace_root(int overlay)
{
	if (umount2(".", MNT_DETACH) < 0 ||
	    move_mount(overlay, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0)
		return -1;
	return fchdir(overlay);
}

/* A failure ends init, which closes what is left open here. */
int overlay_lay(int *root, int lower, int layer, const char *hostname, struct error *err)
{
	auto_fd int overlay = make_overlay(*root, lower, layer, hostname, err);
	int carried[CARRIED];

	if (overlay < 0)
		return -1;
	for (size_t i = 0; i < CARRIED; i++) {
		auto_fd int source = mount_open(*root, mount_points[i] + 1);

		if (source < 0 || (carried[i] = mount_clone(source, 0)) < 0)
			return fail(err, errno, "cannot copy the sandbox's %s", mount_points[i]);
	}
	if (replace_root(overlay) < 0)
		return fail(err, errno, "cannot enter the sandbox's image");
	for (size_t i = 0; i < CARRIED; i++) {
		auto_fd int tree = carried[i];

		if (mount_attach(tree, overlay, mount_points[i]) < 0)
			return fail(err, errno, "cannot mount %s in the sandbox's image",
				    mount_points[i]);
	}
	close(*root);
	*root = take_fd(&overlay);
	return 0;
}

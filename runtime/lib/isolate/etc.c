#include "runtime/lib/isolate/etc.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <zlib.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/isolate/mount.h"
#include "runtime/lib/wire/layout.h"
#include "runtime/lib/wire/trust_paths.h"

/* gitconfig, pip.conf, npmrc, Maven's settings and the like are absent: they hold tokens. */
/* clang-format off */
static const char *const shown[] = {
	/* Finding programs and libraries */
	"alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d",
	/* Which system this is */
	"*-release", "debian_version",
	/* Time, language, fonts, terminals, file types, port names */
	"localtime", "fonts", "inputrc", "mime.types",
	"papersize", "protocols", "services", "shells", "timezone", "locale.alias",
	/* Toolchains and tools that keep part of themselves here */
	"java*", "python3.*", "php", "R", "mono", "fpc*.cfg", "gnucobol", "vim",
	"groff", "manpath.config", "texmf", "ImageMagick-*", "crypto-policies",
	"testssl", "perl", "xml", "sgml", "zsh", "emacs", "ghostscript", "libreoffice", "matplotlibrc",
};

static const char *const shown_deeper[] = {
	"/etc/ssl/openssl.cnf", "/etc/pki/tls/openssl.cnf", "/etc/maven/m2.conf", "/etc/maven/logging",
	"/etc/dpkg/origins", "/etc/xdg/xfce4", "/etc/xdg/menus",
};

static const struct {
	const char *path, *text;
} written[] = {
	{ CHROMIUM_FLAGS_FILE, CHROMIUM_FLAGS_TEXT },
	{ "etc/npmrc", "prefix=" SANDBOX_HOME "/.local\n" },
	{ "etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n" },
	{ "etc/profile", "if [ \"$PS1\" ] && [ \"$BASH\" ]; then PS1='\\u@\\h:\\w\\$ '; fi\n" },
};

static const struct {
	const char *path, *target;
} linked[] = {
	{ "etc/mtab", "/proc/mounts" },
	{ "etc/chromium/policies", SANDBOX_TRUST "/" TRUST_CHROMIUM_FOLDER },
};
/* clang-format on */

static int bind_here(const char *path, bool is_folder)
{
	if ((is_folder ? mkdir(path + 1, 0755) : mknod(path + 1, S_IFREG | 0644, 0)) < 0)
		return -1;
	return mount(path, path + 1, NULL, MS_BIND | MS_REC, NULL) < 0 ? -1 : 1;
}

/* The target, as it is written, of a link that leads into /usr. NULL for anything else. */
static char *link_into_usr(const char *path)
{
	char target[PATH_MAX] = "";

	if (readlink(path, target, sizeof(target) - 1) < 0)
		return NULL;

	auto_free char *parent = path_parent(path), *whole = path_clean(parent, target);
	return path_within(whole, "/usr") ? xstrdup(target) : NULL;
}

int etc_mirror(const char *path, uint64_t attributes, struct mount_plan *mounts)
{
	auto_free char *target = link_into_usr(path);
	struct stat status;

	if (target)
		return symlink(target, path + 1);
	if (stat(path, &status) < 0)
		return errno == ENOENT || errno == EACCES || errno == ENOTDIR ? 0 : -1;
	mount_plan_add_tree(mounts, path, attributes);
	return bind_here(path, S_ISDIR(status.st_mode));
}

char *etc_mirror_source(const char *path)
{
	auto_free char *target = link_into_usr(path);

	return target ? NULL : path_real(path);
}

static bool is_shown(const char *name)
{
	for (size_t i = 0; i < COUNT(shown); i++)
		if ((*shown[i] == *name || *shown[i] == '*') && fnmatch(shown[i], name, 0) == 0)
			return true;
	return false;
}

int etc_list_shown(struct strings *paths, struct error *err)
{
	auto_dir DIR *dir = dir_open(AT_FDCWD, "/etc/");

	if (!dir)
		return fail(err, errno, "cannot list the host's /etc");
	for (const struct dirent *entry; (entry = dir_next(dir));)
		if (is_shown(entry->d_name))
			strings_adopt(paths, xformat("/etc/%s", entry->d_name));
	for (size_t i = 0; i < COUNT(shown_deeper); i++)
		strings_add(paths, shown_deeper[i]);
	for (size_t i = 0; i < COUNT(shown_of_var); i++)
		strings_add(paths, shown_of_var[i]);
	return 0;
}

int etc_write_network(const char *hostname)
{
	auto_free char *name = xformat("%s\n", hostname);
	auto_free char *hosts =
		xformat("127.0.0.1 localhost\n127.0.1.1 %s\n::1 localhost\n", hostname);

	if (file_create(AT_FDCWD, "etc/hostname", 0644, span_of(name)) < 0 ||
	    file_create(AT_FDCWD, "etc/hosts", 0644, span_of(hosts)) < 0)
		return -1;
	return file_create(AT_FDCWD, "etc/resolv.conf", 0644,
			   span_of("nameserver " SANDBOX_RESOLVER "\n"));
}

int etc_link_trust(int system, const char *stores)
{
	for (const struct trust_path *row = trust_paths; row < trust_paths + COUNT(trust_paths);
	     row++) {
		auto_free char *folder = path_parent(row->path), *whole = xformat("/%s", row->path),
			       *target = xformat("%s/%s", stores, row->file);
		auto_fd int sign =
			path_within(whole, stores) ?
				-1 :
				file_open_resolving(system, row->sign, O_PATH | O_DIRECTORY,
						    RESOLVE_IN_ROOT);

		if (sign >= 0 &&
		    (path_make_folders(folder, 0755) < 0 || symlink(target, row->path) < 0))
			return -1;
	}
	return 0;
}

void etc_list_own(struct strings *paths)
{
	strings_add(paths, "/etc/hostname");
	strings_add(paths, "/etc/hosts");
	strings_add(paths, "/etc/resolv.conf");
	for (size_t i = 0; i < COUNT(trust_paths); i++)
		strings_adopt(paths, xformat("/%s", trust_paths[i].path));
}

/* It is the same at each start, and has nothing to do with the host's. */
static int write_machine_id(const char *identity)
{
	auto_buffer struct buffer id = { 0 };

	for (unsigned long sum = 0, i = 0; i < 4; i++)
		buffer_printf(&id, "%08lx",
			      sum = crc32_z(sum, (const Bytef *)identity, strlen(identity)));
	buffer_add_byte(&id, '\n');
	return file_create(AT_FDCWD, "etc/machine-id", 0444, buffer_span(&id));
}

static int write_own_files(const char *hostname, const char *identity, bool has_e2b_user)
{
	static const char *const folders[] = { "etc",         "etc/ssl",      "etc/pki",
					       "etc/pki/tls", "etc/maven",    "etc/dpkg",
					       "etc/xdg",     "etc/chromium", "etc/chromium.d",
					       "var",         "var/lib",      "var/cache" };
	auto_fd int host = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_free char *other_name = xformat(has_e2b_user ? E2B_ACCOUNT : "%.0s", sandbox_shell()),
		       *users = xformat(
			       "root:x:0:0:root:/root:/usr/sbin/nologin\n%s" SANDBOX_ACCOUNT
			       "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n",
			       other_name, sandbox_shell()),
		       *groups = xformat("root:x:0:\n%s" SANDBOX_GROUP "nogroup:x:65534:\n",
					 has_e2b_user ? E2B_GROUP : "");

	for (size_t i = 0; i < COUNT(folders); i++)
		if (mkdir(folders[i], 0755) < 0)
			return -1;
	for (size_t i = 0; i < COUNT(written); i++)
		if (file_create(AT_FDCWD, written[i].path, 0644, span_of(written[i].text)) < 0)
			return -1;
	for (size_t i = 0; i < COUNT(linked); i++)
		if (symlink(linked[i].target, linked[i].path) < 0)
			return -1;
	if (host < 0 || etc_link_trust(host, SANDBOX_TRUST) < 0 ||
	    etc_write_network(hostname) < 0 || write_machine_id(identity) < 0 ||
	    file_create(AT_FDCWD, "etc/group", 0644, span_of(groups)) < 0)
		return -1;
	return file_create(AT_FDCWD, "etc/passwd", 0644, span_of(users));
}

int etc_build(const char *hostname, const char *identity, bool has_e2b_user,
	      struct mount_plan *mounts, struct error *err)
{
	auto_strings struct strings paths = { 0 };

	if (write_own_files(hostname, identity, has_e2b_user) < 0)
		return fail(err, errno, "cannot write the sandbox's /etc");
	if (etc_list_shown(&paths, err) < 0)
		return -1;
	for (size_t i = 0; i < paths.count; i++)
		if (etc_mirror(paths.items[i], MOUNT_READ, mounts) < 0)
			return fail(err, errno, "cannot show '%s' in the sandbox", paths.items[i]);
	return 0;
}

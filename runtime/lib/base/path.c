#include "runtime/lib/base/path.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/buffer.h"
#include "runtime/lib/base/environment.h"

bool path_within(const char *path, const char *folder)
{
	return *path == *folder && (*path == '\0' || path_is_in(path + 1, folder + 1));
}

bool path_is_in(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	return strncmp(path, folder, length) == 0 &&
	       (length == 0 || path[length] == '\0' || path[length] == '/');
}

char *path_clean(const char *base, const char *path)
{
	if (path[0] == '/' && !strstr(path, "//") && !strstr(path, "/.") &&
	    !span_ends(span_of(path), "/"))
		return xstrdup(path);

	auto_free char *whole = xformat("%s/%s", path[0] == '/' ? "" : base, path);
	struct buffer clean = { 0 };

	for (struct span rest = span_of(whole), part; span_next(&rest, "/", &part);) {
		if (span_is(part, "..")) {
			const char *text = buffer_text(&clean), *slash = strrchr(text, '/');

			buffer_truncate(&clean, slash ? (size_t)(slash - text) : 0);
		} else if (!span_is(part, ".")) {
			buffer_add_byte(&clean, '/');
			buffer_add_span(&clean, part);
		}
	}
	if (buffer_length(&clean) == 0)
		buffer_add_byte(&clean, '/');
	return buffer_take_text(&clean);
}

char *path_resolve(const char *path, struct strings *links)
{
	return path_trace(path, links, NULL);
}

char *path_trace(const char *path, struct strings *links, struct strings *detours)
{
	enum { LINKS_MAX = 40 };
	auto_free char *real = xstrdup("/"), *left = xstrdup(path);
	struct span rest = span_of(left), part;
	size_t entered = 0; /* folders, since the last link */

	for (int passed = 0; span_next(&rest, "/", &part);) {
		auto_free char *name = span_dup(part), *next = path_clean(real, name);
		char target[PATH_MAX];
		ssize_t length = readlink(next, target, sizeof(target));

		if (length <= 0) {
			if (!span_is(part, "..")) {
				entered += !span_is(part, ".");
			} else if (detours && entered > 0) {
				strings_add(detours, real);
				entered--;
			}
			free(real);
			real = take_pointer(&next);
			continue;
		}
		if (++passed > LINKS_MAX)
			return NULL;
		if (links)
			strings_add(links, next);

		char *walked = left;
		left = xformat("%.*s/%.*s", (int)length, target, SPAN_ARGS(rest));
		free(walked);
		rest = span_of(left);
		entered = 0;
		if (target[0] == '/')
			real[1] = '\0';
	}
	return take_pointer(&real);
}

char *path_real(const char *path)
{
	char *real = realpath(path, NULL);

	return real || errno != ENOMEM ? real : must(NULL);
}

char *path_parent(const char *path)
{
	auto_free char *copy = xstrdup(path);

	return xstrdup(dirname(copy));
}

char *path_leaf(const char *path)
{
	auto_free char *copy = xstrdup(path);

	return xstrdup(basename(copy));
}

int path_make_folders(const char *path, mode_t mode)
{
	auto_free char *partial = xformat("%s/", path);

	for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (access(partial, F_OK) < 0 && mkdir(partial, mode) < 0 && errno != EEXIST)
			return -1;
		*slash = '/';
	}
	return 0;
}

/* The file is read directly because getpwnam needs shared libraries. */
char *path_home_of(const char *name)
{
	FILE *file = fopen("/etc/passwd", "re");
	char *home = NULL;

	if (!file)
		return NULL;
	for (const struct passwd *user; !home && (user = fgetpwent(file));)
		if (name ? strcmp(user->pw_name, name) == 0 :
			   user->pw_uid == getuid() && user->pw_dir[0] == '/')
			home = xstrdup(user->pw_dir);
	fclose(file);
	errno = ENOENT;
	return home;
}

const char *path_home(void)
{
	static char *listed;
	const char *home = environment_get("HOME");

	if (home && home[0] == '/')
		return home;
	if (!listed)
		listed = path_home_of(NULL);
	return listed;
}

char *path_xdg(const char *variable, const char *fallback)
{
	const char *base = environment_get(variable);

	if (base && base[0] == '/')
		return path_clean(base, "cordon");

	const char *home = path_home();
	if (!home)
		return NULL;

	auto_free char *folder = path_clean(home, fallback);
	return path_clean(folder, "cordon");
}

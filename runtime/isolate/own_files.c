#include "runtime/isolate/own_files.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "runtime/base/path.h"

enum { LINKS_MAX = 40 };

const struct entry *entries_covering(const struct entries *entries, const char *path)
{
	for (size_t i = 0; i < entries->count; i++)
		if (path_within(path, entries->items[i].resolved))
			return &entries->items[i];
	return NULL;
}

int own_files_resolve(const struct entries *writable, const char *path, char **ret_real,
		      struct error *err)
{
	auto_free char *real = xstrdup("/"), *left = xstrdup(path);
	struct span rest = span_of(left), part;

	for (int links = 0; span_next(&rest, "/", &part);) {
		auto_free char *name = span_dup(part), *next = path_clean(real, name);
		const struct entry *grant = entries_covering(writable, real);
		char target[PATH_MAX];
		ssize_t length = readlink(next, target, sizeof(target));

		if (length <= 0) {
			free(real);
			real = take_pointer(&next);
			continue;
		}
		if (grant)
			return fail(err, 0,
				    "%s: the link '%s' leads to Cordon's own files, and the "
				    "sandbox could "
				    "replace it; grant less than '%s'",
				    grant->origin, next, grant->value);
		if (++links > LINKS_MAX)
			return fail(err, ELOOP, "cannot resolve '%s'", path);

		auto_free char *walked = left;
		left = xformat("%.*s/%.*s", (int)length, target, SPAN_ARGS(rest));
		rest = span_of(left);
		if (target[0] == '/')
			real[1] = '\0';
	}
	*ret_real = take_pointer(&real);
	return 0;
}

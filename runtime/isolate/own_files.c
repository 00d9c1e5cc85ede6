#include "runtime/isolate/own_files.h"

#include <errno.h>

#include "runtime/base/path.h"

int own_files_resolve(const struct entries *writable, const char *path, char **ret_real,
		      struct error *err)
{
	auto_strings struct strings links = { 0 };

	*ret_real = path_resolve(path, &links);
	for (size_t i = 0; i < links.count; i++) {
		auto_free char *folder = path_parent(links.items[i]);
		const struct entry *grant = entries_covering(writable, folder);

		if (grant)
			return fail(err, 0,
				    "%s: the link '%s' leads to Cordon's own files, and the "
				    "sandbox could replace it; grant less than '%s'",
				    grant->origin, links.items[i], grant->value);
	}
	return *ret_real ? 0 : fail(err, ELOOP, "cannot resolve '%s'", path);
}

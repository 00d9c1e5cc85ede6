#include "runtime/lib/files/exclude.h"

#include <fnmatch.h>
#include <string.h>

#include "runtime/lib/base/span.h"

bool exclude_matches(const struct strings *patterns, const char *path, const char *name,
		     bool is_folder)
{
	for (size_t i = 0; i < patterns->count; i++) {
		struct span text = span_of(patterns->items[i]);
		bool folders_only = span_ends(text, "/");
		auto_free char *pattern = span_dup(span_first(text, text.length - folders_only));
		const char *loose = span_starts(text, "**/") ? pattern + 3 : pattern;

		if (folders_only && !is_folder)
			continue;
		if (!strchr(loose, '/') ?
			    fnmatch(loose, name, 0) == 0 :
			    *path && fnmatch(pattern + (*pattern == '/'), path, 0) == 0)
			return true;
	}
	return false;
}

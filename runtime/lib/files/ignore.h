/* The rules of .gitignore files, gathered on the way down a tree. The files may be hostile. */
#pragma once

#include "runtime/lib/base/memory.h"

enum { IGNORE_FILE_MAX = 256 * 1024, IGNORE_RULES_MAX = 10000 }; /* the rest is not heeded */

struct ignore_rule {
	const char *pattern;
	size_t base; /* the length of the path of its folder, with the slash */
	bool negated, anchored, folders_only;
};

/* Setting `count` back drops the rules of a folder that has been left. */
struct ignores {
	struct ignore_rule *items;
	size_t count, room;
	const struct strings *user_files; /* of rules that ignores_find starts with; may be NULL */
	char *folder;                     /* the one whose rules ignores_find has read last */
	size_t folder_ignored_from;
	struct arena arena;
};

/* Adds the rules in `file` beneath `parent`, for the folder whose path from the top is `folder`. */
int ignores_read(struct ignores *ignores, int parent, const char *file, const char *folder,
		 struct error *err);
bool ignores_match(const struct ignores *ignores, const char *path, bool is_folder);

/*
 * For paths out of a list, not a walk: reads the rules on the way from `root` to each, and keeps
 * them for the next. Returns the length of the first part of the path that is ignored, 0 or -1.
 */
ssize_t ignores_find(struct ignores *ignores, int root, const char *path, bool is_folder,
		     struct error *err);
void ignores_free(struct ignores *ignores);

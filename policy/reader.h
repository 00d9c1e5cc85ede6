/* One policy file's bytes in, its document out. Pure: `extends` and paths are left to load.c. */
#pragma once

#include "policy/document.h"

enum { POLICY_FILE_MAX = 1 << 20 };

struct policy_source {
	const char *name;   /* for messages */
	const char *folder; /* where relative paths start */
	const char *home;   /* what ~ means; may be NULL */
	struct span bytes;
};

/* Returns what could be read, and adds a line to `problems` for each fault. */
json_t *reader_read(const struct policy_source *source, struct strings *problems) never_null;

/* Makes a path as a policy spells it absolute. */
int reader_expand_path(const struct policy_source *source, const char *path, char **ret_path,
		       struct error *err);

/* One line of a policy that was given as an option. */
struct setting {
	const char *section, *key, *value;
	const char *option; /* "--memory" */
};

/* As reader_read, for settings in place of a file's bytes. */
json_t *reader_read_settings(const struct policy_source *source, const struct setting *settings,
			     size_t count, struct strings *problems) never_null;

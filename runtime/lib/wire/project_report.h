/* What diff and apply are asked, and what they answer. The workload chose the paths. */
#pragma once

#include <stdint.h>

#include "runtime/lib/base/memory.h"

struct choosing {
	const struct strings *paths; /* from the top, or absolute on either side; none for all */
	bool with_ignored;
};

struct changed_path {
	const char *path;   /* a folder's ends in a slash */
	const char *change; /* "added", "deleted" or "modified" */
	const char *reason; /* why it is held back or refused, or NULL */
	bool is_conflict;   /* it was refused because the host has changed it too */
};

LIST_TYPE(changed_paths, struct changed_path);

struct project_report {
	const char *project;
	uint64_t ignored; /* files and whole folders that are left out because git ignores them */
	const char *first_ignored;

	/* Of diff. The last two name refs with commits that the host lacks. */
	struct changed_paths changes, not_in_patch;
	bool interrupted; /* an apply was, and is still to be finished */
	struct strings unfetched, unfetchable;

	/* Of apply */
	struct changed_paths applied, held, refused;

	struct arena arena;
};

static inline void project_report_free(struct project_report *report)
{
	strings_free(&report->unfetched);
	strings_free(&report->unfetchable);
	arena_free(&report->arena);
}
#define auto_project_report cleanup_with(project_report_free)

/* What diff, apply and pull are asked, and what they answer. The workload chose the paths. */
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
	bool is_conflict;   /* it was refused because both sides have changed it */
	bool merged;        /* both sides had changed it, and it now has the changes of both */
};

LIST_TYPE(changed_paths, struct changed_path);

/* What a pull did about the host's commits. */
struct pulled_commits {
	/* "none", "current", "fast-forwarded", "reset", "merged", "left" or "failed" */
	const char *result;
	const char *branch; /* that is checked out in the sandbox, or NULL */
	const char *reason; /* why it was left, or the commits did not come; or NULL */
};

struct project_report {
	const char *project;
	uint64_t ignored; /* files and whole folders that are left out because git ignores them */
	const char *first_ignored;

	/* Of diff. The last two name refs with commits that the host lacks. */
	struct changed_paths changes, not_in_patch;
	bool interrupted; /* an apply was, and is still to be finished */
	bool pull_interrupted;
	struct strings unfetched, unfetchable;

	/* Of apply and pull */
	struct changed_paths applied, held, refused;

	/* Of pull */
	struct pulled_commits commits;

	struct arena arena;
};

static inline void project_report_free(struct project_report *report)
{
	strings_free(&report->unfetched);
	strings_free(&report->unfetchable);
	arena_free(&report->arena);
}
#define auto_project_report cleanup_with(project_report_free)

/*
 * What the workspace, or for a pull the host, has changed of a project, and which of that a command
 * is about.
 */
#pragma once

#include "runtime/host/project/project.h"
#include "runtime/lib/wire/project_report.h"

struct change {
	const char *path;
	struct version before, after; /* the second is not packed */
	size_t ignored_from;       /* the length of the part of the path that git ignores, or 0 */
	const char *hazard;        /* why it is applied only when named, or NULL */
	bool is_cordons;           /* of Cordon's own files, and so not applied even then */
	bool is_refused;           /* it is of those, and was named */
	bool is_implied;           /* a folder that comes or goes with the changes in it */
	bool is_listed, is_chosen; /* the command is about it; and it is not held back */
};

/* In order of their paths, so a folder comes before what is in it. */
struct changes {
	struct change *items;
	size_t count;
	size_t ignored; /* files and whole folders that are not listed because git ignores them */
	const char *first_ignored;
	LIST(const char *) kept_out; /* the host's paths that the policy keeps from a pull */
	struct arena arena;
};

int changes_find(struct project *project, const struct choosing *choosing, struct changes *changes,
		 struct error *err);
void changes_free(struct changes *changes);
#define auto_changes cleanup_with(changes_free)

/* Tells the report what was left out because git ignores it. */
void changes_report_ignored(const struct changes *changes, struct project_report *report);

/* "added", "deleted" or "modified" */
const char *change_name(const struct version *before, const struct version *after);

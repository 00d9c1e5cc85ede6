/*
 * A host folder that a sandbox has a copy of as its workspace. The workspace is hostile, and is
 * reached through no link. Either side is written by apply.c alone, and the workspace only while
 * the sandbox stands still.
 */
#pragma once

#include "runtime/host/project/baseline.h"
#include "runtime/lib/files/clone.h"
#include "runtime/lib/files/ignored_secrets.h"

enum { PACKED_FILE_MAX = 8 << 20 }; /* a larger original is not stored a second time */

struct pull_settings {
	const char *sandbox; /* its name */

	/* What of the host's folder is left out, as it was of the first copy */
	const struct strings *excluded;
	const struct avoided *avoided;
	struct ignored_secrets *secrets;
};

struct project {
	char *path; /* on the host, with no links in it */
	int host;   /* -1 if that folder has gone */
	int workspace;
	struct strings mount_points; /* in the workspace, which hide what is there */
	struct baseline baseline;
	char temporary_name[32];       /* of a file until it is whole; this sandbox's own */
	struct strings secret_sources; /* absolute paths that Cordon reads or runs for a secret */
	char *audit;                   /* the file that its records go to, or NULL */
	struct strings hidden;         /* the real paths that the policy hides */
	bool lacks_policy;             /* it is damaged, so neither of those is known */
	uint64_t disk_limit;           /* the sandbox's, or 0 */
	const struct pull_settings *pull; /* if set, changes go from the host to the workspace */
};

/* The side whose changes are carried over, and the side that gets them. */
static inline int project_source_side(const struct project *project)
{
	return project->pull ? project->host : project->workspace;
}

static inline int project_target_side(const struct project *project)
{
	return project->pull ? project->workspace : project->host;
}

#define PROJECT_CLOSED ((struct project){ .host = -1, .workspace = -1, .baseline = { -1, -1 } })

/* Fills the workspace of a new sandbox. `cloner` needs no `copied`. */
int project_import(int sandbox_folder, const char *path, struct cloner cloner,
		   struct ignored_secrets *secrets, struct error *err);

int project_open(int sandbox_folder, const char *path, struct project *project, struct error *err);

/*
 * Waits until no other apply is at work in the project's folder, in one above it or in one within
 * it. `locks` is a file that all of the user's applies share. The lock lasts until both are closed.
 */
int project_lock(const struct project *project, int locks, struct error *err);

void project_close(struct project *project);
#define auto_project cleanup_with(project_close)

/* Of a repository's own folder only the settings and hooks are compared; commits are fetched. */
bool project_compares(const char *path);

/* The host's file, if it still is that unpacked version. Else -1, with errno. */
int project_open_original(const struct project *project, const char *path,
			  const struct version *version);

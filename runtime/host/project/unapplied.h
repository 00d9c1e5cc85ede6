/*
 * Picks the work that the host does not have out of a project, into a folder from which cp and git
 * can bring it back:
 *
 *   README        the commands that do so
 *   files/        what was added or changed, at its path in the project
 *   held/         the same for what an apply would have held back
 *   deleted       the paths that were deleted, one a line
 *   in-the-way    the host's files where files/ has a folder, and the reverse; each ends in NUL
 *   commits.git   a bare repository with the refs that the host's lacks
 *   replaced/N/   the host's own changes that the Nth apply, or its undoing, replaced by force
 *   overwritten/  the workspace's own changes that a pull replaced by force
 *
 * The workspace is hostile, and about to be removed: its files are taken by hard link, which needs
 * no room, and only regular files and links are.
 */
#pragma once

#include "runtime/host/project/project.h"

/* The caller gives the first three, which are borrowed. The rest is what has been saved so far. */
struct save {
	int folder;
	const char *sandbox, *path; /* whose work it is, and where `folder` will be in the end */
	uint64_t files, held, deleted, replaced, overwritten;
	bool has_obstacles, has_commits; /* whether there is an in-the-way, and a commits.git */
	bool host_has_git, is_sha256;    /* of the repositories, if there are commits */
	bool borrows;                    /* commits.git needs objects of the host's */
};

/* `successor` is a workspace that takes this one's place, or -1. What that has is not saved. */
int save_workspace(struct project *project, int successor, struct save *save, struct error *err);

/* What the applies with numbers before `end` replaced by force. */
int save_replaced(const struct project *project, unsigned end, struct save *save,
		  struct error *err);

/* What undoing the last apply by force would replace. */
int save_edited(struct project *project, struct save *save, struct error *err);

/* What the stored plan of a pull would replace by force. */
int save_overwritten(const struct project *project, struct save *save, struct error *err);

/* Writes the README, and says in a few words what was saved. If that is nothing, does neither. */
int save_describe(const struct project *project, const struct save *save, struct buffer *summary,
		  struct error *err);

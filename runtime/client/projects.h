/* Sandboxes that work on a copy of a host folder. Nothing here starts or resumes one. */
#pragma once

#include "runtime/client/session.h"
#include "runtime/project/patch.h"

struct project_source {
	char *path;
	struct strings excluded;
	struct avoided avoided;
	struct cloner cloner; /* the caller sets `progress` and `warn` */
};

/* How to refuse a folder: the option that named it, and what to do with a file or the state. */
struct source_advice {
	const char *option, *for_file, *for_state;
};

/* Readies the cloner for `folder`. */
int project_source_find(struct project_source *source, const struct store *store,
			const char *folder, const struct policy *policy,
			struct source_advice advice, struct error *err);

/* Has `spec`, which has its policy, make a sandbox with a copy of `folder`. */
int projects_prepare(struct session *session, const char *folder, struct project_source *source,
		     struct sandbox_spec *spec, struct error *err);
void project_source_free(struct project_source *source);

/* The host's folder that the session's sandbox has a copy of. It is an error to have none. */
int projects_find_path(const struct session *session, char **ret_path, struct error *err);

struct patch_reader {
	program_reader *take;
	void *context;
};

/*
 * *ret_report has "project", "ignored", "interrupted", and "changes" of { "path", "change" }, with
 * a "reason" if it would be held back. With a reader that also gets the patch, and those that are
 * not in it are under "not_in_patch".
 */
int projects_diff(struct session *session, const struct choosing *choosing,
		  const struct patch_reader *reader, json_t **ret_report, struct error *err);

/* *ret_report has "project", "ignored", and "applied", "held" and "refused". With NULL, undoes. */
int projects_apply(struct session *session, const struct choosing *choosing, bool force,
		   json_t **ret_report, struct error *err);

/* Sandboxes that work on a copy of a host folder. Nothing here starts or resumes one. */
#pragma once

#include "runtime/api/session.h"
#include "runtime/host/project/patch.h"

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

/* Opens a sandbox's project, with what its policy says of mounts, secrets and the disk. */
int projects_open(const struct sandbox *sandbox, struct project *project, struct error *err);

struct patch_reader {
	program_reader *take;
	void *context;
};

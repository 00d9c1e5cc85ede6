/* Checks a host folder that is to be copied into a new sandbox, and readies the copy. */
#pragma once

#include "runtime/api/internal/handle.h"
#include "runtime/lib/files/clone.h"
#include "runtime/lib/files/ignored_secrets.h"

struct project_source {
	char *path;
	struct strings excluded;
	struct avoided avoided;
	struct ignored_secrets secrets;
	struct cloner cloner; /* the caller sets `progress` and `warn` */
};

/* How to refuse a folder: the option that named it, and what to do with a file or the state. */
struct source_advice {
	const char *option, *for_file, *for_state;
};

/* Readies the cloner for `folder`. */
int project_source_find(struct project_source *source, struct session *session, const char *folder,
			const struct policy *policy, struct source_advice advice,
			struct error *err);

/* Has `spec`, which has its policy, make a sandbox with a copy of `folder`. */
int project_source_prepare(struct session *session, const char *folder,
			   struct project_source *source, struct sandbox_spec *spec,
			   struct error *err);

/* Tells the user which files that look like secrets were copied in, or left out. */
void project_source_mention_secrets(const struct session *session, struct project_source *source);

void project_source_free(struct project_source *source);

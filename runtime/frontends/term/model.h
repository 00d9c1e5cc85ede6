/* What the screen shows, gathered anew at each refresh. Looking starts no sandbox. */
#pragma once

#include "runtime/api/describe.h"

struct sandbox_row {
	struct sandbox_summary summary;
	struct usage used;
	bool is_awake;
};

struct model {
	LIST(struct sandbox_row) sandboxes; /* those that are awake first */
	struct journal_records waiting;     /* requests for approval, oldest first */
	struct follower *followers;
	struct arena arena;
};

int model_refresh(struct model *model, struct session *session, struct error *err);
void model_free(struct model *model);

/* An index, or the count if there is no such item. The key may be NULL. */
size_t model_find_sandbox(const struct model *model, const char *name);
size_t model_find_request(const struct model *model, const char *id);

/*
 * Fills `latest`, which has room for one more than `most`, with journal records, newest first, and
 * returns their count. Each has its `sandbox` set. `name` is NULL for all sandboxes.
 */
size_t model_records(const struct model *model, const char *name, bool denied_only,
		     const struct journal_record **latest, size_t most);

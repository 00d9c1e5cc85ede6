/* What sandboxes have used, deleted ones too. None is started or resumed for it. */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/wire/usage_row.h"

struct usage_query {
	const char *name, *agent; /* only those; may be NULL */
	bool by_agent;
};

/* The rows lie in the arena. Those by sandbox have a status, which may be "deleted". */
int usage_report(struct session *session, const struct usage_query *query, struct arena *arena,
		 struct usage_rows *report, struct error *err);

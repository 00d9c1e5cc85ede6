/* What sandboxes have used, deleted ones too. None is started or resumed for it. */
#pragma once

#include "runtime/api/session.h"

struct ledger_query {
	const char *name, *agent; /* only those; may be NULL */
	bool by_agent;
};

/*
 * An array of rows (see store/usage.h). Those by sandbox have a "status", which may be "deleted".
 */
int ledger_read(struct session *session, const struct ledger_query *query, json_t **ret_rows,
		struct error *err);

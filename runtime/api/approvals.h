/* Requests that wait for the user's answer, as they do where a policy says "default = ask". */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/wire/journal_record.h"

/* Those of the sandbox `name`, or with NULL of all. */
int approvals_list(struct session *session, const char *name, struct journal_records *waiting,
		   struct error *err);

/* With `always`, an approval also adds the rule that would have allowed the request. */
int approvals_answer(struct session *session, const char *id, bool approved, bool always,
		     struct error *err);

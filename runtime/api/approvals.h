/* Requests that wait for the user's answer, as they do where a policy says "default = ask". */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/wire/journal_record.h"

/* Those of the sandbox `name`, or with NULL of all. */
int approvals_list(struct session *session, const char *name, struct journal_records *waiting,
		   struct error *err);

/* Gives each the member "always", with the rule that would be added for it, if there is one. */
void approvals_add_rules(const struct journal_records *waiting);

/* With `always`, an approval also adds that rule. */
int approvals_answer(struct session *session, const char *id, bool approved, bool always,
		     struct error *err);

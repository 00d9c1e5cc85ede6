/* The two questions that an inspection puts to cordon-verdict. */
#pragma once

#include "runtime/api/inspection.h"
#include "runtime/lib/plan/plan.h"

/* Adds the runs that should follow those made so far. There may be none. */
int judge_ask_runs(struct inspection_facts *facts, struct plan *plan, struct error *err);

/* Has the report written, and returns the verdict. `evidence` has a message for each sandbox. */
int judge_ask_verdict(const struct inspection_request *request,
		      const struct inspection_facts *facts, const struct plan *plan,
		      const struct message *evidence, size_t count, struct error *err);

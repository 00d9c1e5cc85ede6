/* Making the sandbox of an inspection: its policy, a copy of the code, the decoys and the hooks. */
#pragma once

#include "runtime/api/inspection.h"
#include "runtime/lib/plan/plan.h"

/*
 * Fills in the target, the decoys, and the first runs. With `prepared`, the sandbox in which the
 * set-up has run, the new one starts with that one's files, and the runs are there already.
 */
int inspection_setup(struct session *session, const struct inspection_request *request,
		     const struct session *prepared, struct inspection_facts *facts,
		     struct plan *plan, struct error *err);

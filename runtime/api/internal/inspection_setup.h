/* Making the sandbox of an inspection: its policy, a copy of the code, the decoys and the hooks. */
#pragma once

#include "runtime/api/inspection.h"

/* Fills in the target, the decoys, and the runs that are to be made. */
int inspection_setup(struct session *session, const struct inspection_request *request,
		     struct inspection_facts *facts, struct error *err);

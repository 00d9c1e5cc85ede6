/* Making the sandbox of an inspection: its policy, a copy of the code, the decoys and the hooks. */
#pragma once

#include "runtime/api/inspection.h"

/* Fills in the "target", "runs" and "decoys" of `facts`. */
int stage_set(struct session *session, const struct inspection_request *request, json_t *facts,
	      struct error *err);

/* What other commands say about a project. */
#pragma once

#include "runtime/api/session.h"

/* On standard error: what the sandbox has changed, and how to apply it. Nothing if it has no
 * project. */
void project_summary_print(struct session *session);

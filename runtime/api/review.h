/*
 * Listing what a sandbox has changed of its project, and applying that. Neither starts or resumes
 * the sandbox.
 */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/base/program.h"
#include "runtime/lib/wire/project_report.h"

/* Unless `take` is NULL, it is given the patch. That runs git. */
int review_diff(struct session *session, const struct choosing *choosing, program_reader *take,
		void *context, struct project_report *report, struct error *err);

/* With no `choosing`, it undoes the last apply. */
int review_apply(struct session *session, const struct choosing *choosing, bool force,
		 struct project_report *report, struct error *err);

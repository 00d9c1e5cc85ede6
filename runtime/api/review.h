/* Listing what a sandbox has changed of its project, and applying that. Neither starts or resumes
 * it. */
#pragma once

#include "runtime/api/projects.h"

/*
 * *ret_report has "project", "ignored", "interrupted", the "unfetched" branches, and "changes" of {
 * "path", "change" }, with a "reason" if it would be held back. With a reader that also gets the
 * patch, and those that are not in it are under "not_in_patch".
 */
int review_diff(struct session *session, const struct choosing *choosing,
		const struct patch_reader *reader, json_t **ret_report, struct error *err);

/* *ret_report has "project", "ignored", and "applied", "held" and "refused". With NULL, undoes. */
int review_apply(struct session *session, const struct choosing *choosing, bool force,
		 json_t **ret_report, struct error *err);

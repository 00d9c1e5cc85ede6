/*
 * Wildcards for paths: one star stays within a segment, two cross segments, and a whole segment of
 * two stars may also stand for none. The text is hostile, so time is at most the product of the
 * two lengths whatever either holds.
 */
#pragma once

#include "runtime/lib/base/error.h"
#include "runtime/lib/base/span.h"

enum glob_flags {
	GLOB_FOLD_CASE = 1 << 0,
	GLOB_NO_SEGMENTS = 1 << 1, /* a slash is a byte like any other */
};

bool glob_matches(struct span pattern, struct span text, unsigned flags);

/* Refuses the wildcards that OpenShell has, and that would be plain characters here. */
int glob_check_foreign(const char *glob, struct error *err);

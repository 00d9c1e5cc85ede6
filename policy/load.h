/*
 * From a profile's or a file's name to a policy: follows `extends`, and looks paths up on the
 * host.
 */
#pragma once

#include "policy/policy.h"
#include "policy/reader.h"

enum { EXTENDS_DEPTH_MAX = 16 };

struct policy_choice {
	const char *profile, *file;     /* one of them, or neither for the settings alone */
	const char *state_folder;       /* which no grant may name; may be NULL */
	const struct setting *settings; /* laid over it */
	size_t setting_count;
};

/* Returns NULL after adding every fault to `problems`, in the order of files and lines. */
struct policy *policy_load(const struct policy_choice *choice, struct strings *problems);

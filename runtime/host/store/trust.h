/*
 * Sees to it that a sandbox has its CA and trust stores before its first command: Node, Python and
 * Java read theirs before they connect. cordon-trust makes and checks the keys, so that OpenSSL
 * stays out of this program.
 */
#pragma once

#include "runtime/host/store/sandbox.h"

/* The CA's folder, as a path from the sandbox's. */
const char *trust_folder(const struct sandbox *sandbox, const struct policy *policy);

/* Makes the folder that init mounts, so that the keeper can fill it while init builds the root. */
int trust_make_folder(const struct sandbox *sandbox, const struct policy *policy,
		      struct error *err);

/*
 * At a start. Replaces a CA that is damaged or not valid now, and writes the stores if they or the
 * host's have changed.
 */
int trust_prepare(const struct sandbox *sandbox, const struct policy *policy, struct error *err);

/* Writes the stores for a new policy. A running sandbox keeps its CA. */
int trust_follow_policy(const struct sandbox *sandbox, const struct policy *policy,
			struct error *err);

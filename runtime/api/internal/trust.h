/*
 * Sees to it that a sandbox has its CA and trust stores before it starts: Node, Python and Java
 * read theirs before they connect. cordon-trust makes and checks the keys, so that OpenSSL stays
 * out of this program.
 */
#pragma once

#include "runtime/host/store/sandbox.h"

/* The CA's folder, as a path from the sandbox's. */
const char *trust_folder(const struct sandbox *sandbox, const struct policy *policy);

/*
 * Replaces a CA that is damaged or not valid now, unless the sandbox is running. With `anew`,
 * writes the stores even if neither they nor the host's have changed.
 */
int trust_prepare(const struct sandbox *sandbox, const struct policy *policy, bool anew,
		  struct error *err);

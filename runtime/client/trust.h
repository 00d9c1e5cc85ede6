/*
 * Sees to it that a sandbox has its CA and trust stores before it starts: Node, Python and Java
 * read theirs before they connect. cordon-trust does the work, so that OpenSSL stays out of this
 * program.
 */
#pragma once

#include "runtime/store/sandbox.h"

/* Yields the CA's folder, as a path from the sandbox's. */
int trust_prepare(const struct sandbox *sandbox, const char **ret_authority, struct error *err);

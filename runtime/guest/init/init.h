/*
 * PID 1 of a sandbox. It builds the root and confines itself once; every command is its child, so
 * none can be confined differently. It obeys the keeper and trusts nothing in the sandbox.
 *
 * It is a copy of a keeper that has not yet been told anything, so it holds only what it is sent.
 */
#pragma once

#include "runtime/lib/isolate/namespaces.h"

/* Call in the child of namespaces_fork. `argv` is the keeper's. Answers MSG_READY or MSG_ERROR. */
_Noreturn void init_main(int keeper, struct identity identity, char **argv);

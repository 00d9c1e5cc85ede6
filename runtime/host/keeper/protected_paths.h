/*
 * Keeping the read-only files in a shared folder read-only. A mount over a file falls off when the
 * host replaces the file, as git does with its settings at every change, so the keeper watches for
 * that and mounts it again. For the moment in between, the file is writable.
 *
 * The mask of a hidden folder falls off in the same way. A new mask would come too late for a
 * workload that had opened the new folder in between, so then the sandbox is stopped.
 */
#pragma once

#include "runtime/host/keeper/keeper.h"
#include "runtime/lib/isolate/grants.h"

/* Call before init has its plan: after that its namespaces can no longer be opened. */
int seals_open(struct keeper *keeper, const struct grants *grants, struct error *err);

/* The sandbox is ready. */
void seals_watch(struct keeper *keeper);

/* Its last process has gone. */
void seals_close(struct keeper *keeper);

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

struct protected_paths;

/* Call before init has its plan, while its namespaces can be opened. May leave *ret_paths NULL. */
int protected_paths_open(struct keeper *keeper, const struct grants *grants,
			 struct protected_paths **ret_paths, struct error *err);

/* The sandbox is ready. */
void protected_paths_watch(struct protected_paths *paths);

/* Its last process has gone. */
void protected_paths_close(struct protected_paths *paths);

/*
 * Folds a sweep into ranges, so that a scan does not push all else out of the journal. A sweep is
 * many connections of one command that were denied or failed alike: to one host, or to one port of
 * the IPv4 addresses in a /16. The first few are journalled as they are, and so is each that
 * opened.
 */
#pragma once

#include "runtime/host/keeper/keeper.h"
#include "runtime/lib/wire/note.h"

enum { SWEEP_UNFOLDED = 16 };

struct sweeps;

struct sweeps *sweeps_new(struct keeper *keeper) never_null;

/* Returns whether the note has been folded, and so needs no record of its own. */
bool sweeps_fold(struct sweeps *sweeps, const struct note *note);

/* Journals what has been folded. Call when a command ends: its stragglers then follow quickly. */
void sweeps_flush(struct sweeps *sweeps, uint32_t command);

/*
 * Decides what else an agent would run: a script in another way, and then the commands in a
 * skill's Markdown. It goes by files and outputs that are hostile, so the worst that they can make
 * it do is name another command for the sandbox.
 */
#pragma once

#include "runtime/lib/plan/plan.h"

enum { MISSING_NAME_MAX = 60 };

/* Adds the next round of runs to `more` and `reasons`. There are none once all has been tried. */
void planner_next(const struct inspection_facts *facts, const struct plan *plan,
		  struct inspection_facts *more, struct plan *reasons);

/* Whether a later run follows up the one at `index`. */
bool planner_was_retried(const struct plan *plan, size_t index);

/* Whether both have failed, in the same words. */
bool planner_failed_alike(const struct run *a, const struct run *b);

/* The name of a module or a program that the run says it lacks, or an empty span. */
struct span planner_missing(const struct run *run);

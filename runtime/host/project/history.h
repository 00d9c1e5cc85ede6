/*
 * The applies that can still be undone. Each is a plan, stored as undo.N in the project's folder,
 * whose versions lie in the pack. The oldest are dropped to keep the history bounded.
 */
#pragma once

#include "runtime/host/project/plan.h"
#include "runtime/lib/base/text.h"

enum { HISTORY_APPLIES_MAX = 100, HISTORY_BYTES_MAX = 256 << 20 };

/* The plans are numbered from `first` to `last`. If there is none, those are 1 and 0. */
struct history {
	unsigned first, last;
};

struct history history_find(const struct baseline *baseline);
struct short_text history_plan_name(unsigned number);

/*
 * The number of the oldest plan to keep, so that the pack holds no more than `room` bytes and the
 * history is within its own limits. The last is kept however large it is.
 */
int history_choose(const struct baseline *baseline, uint64_t room, unsigned *ret_first,
		   struct error *err);

/* Drops the plans before `first`, and frees the unused parts of the pack. No plan is under way. */
int history_trim(struct baseline *baseline, unsigned first, struct error *err);

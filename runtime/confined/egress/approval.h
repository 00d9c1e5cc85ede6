/* A request that waits for the user's approval. The keeper asks the user, and times it out. */
#pragma once

#include "runtime/confined/egress/dial.h"

struct approval {
	void (*answered)(void *owner, bool approved, const char *detail);
	void *owner;
	uint32_t id; /* 0 unless it is waiting */
	struct dial trial;
	LIST_ENTRY(approval) link;
};

/*
 * Nobody is asked about what its address would rule out anyway. This starts `trial`, which connects
 * to nothing. Once that is no longer pending, which may be at once, its state says whether to ask.
 */
void approval_try_address(struct egress *egress, struct approval *approval,
			  const struct destination *to, const struct egress_section *section,
			  void (*wake)(void *owner), void *owner);

/* `note` is what would be journalled if it were denied. */
void approval_ask(struct egress *egress, struct approval *approval, const struct note *note);
void approval_withdraw(struct egress *egress, struct approval *approval);

void approval_take_answer(struct egress *egress, struct message *answer);

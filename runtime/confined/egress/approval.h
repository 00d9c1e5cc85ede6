/* A request that waits for the user's approval. The keeper asks the user, and times it out. */
#pragma once

#include "runtime/confined/egress/egress.h"

struct approval {
	void (*answered)(void *owner, bool approved, const char *detail);
	void *owner;
	uint32_t id; /* 0 unless it is waiting */
	LIST_ENTRY(approval) link;
};

/* `note` is what would be journalled if it were denied. */
void approval_ask(struct egress *egress, struct approval *approval, const struct note *note);
void approval_withdraw(struct egress *egress, struct approval *approval);

void approval_take_answer(struct egress *egress, struct message *answer);

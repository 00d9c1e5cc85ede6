/*
 * How a call reaches what an earlier one left running: at an abstract socket, which goes with its
 * owner. A call is handed over whole, with the descriptor on which to answer it.
 */
#pragma once

#include "runtime/guest/envd/call.h"

/* `type` is a socket's. These two return -1 and leave errno. */
int rendezvous_listen(const char *kind, const char *id, int type);
int rendezvous_connect(const char *kind, const char *id, int type);

/* False if nobody has taken it. */
bool rendezvous_hand_over(const struct call *call, const char *kind, const char *id);

/* What its owner gives as `description`, or NULL. */
json_t *rendezvous_ask(const char *kind, const char *id);

/* Returns the descriptor for the answer, or -1 if no call has come. */
int rendezvous_take(int listener, const json_t *description, struct call *call);

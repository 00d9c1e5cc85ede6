/*
 * The sandbox's resolver. Every well-formed name has an A record, its fake IP, and no other. No
 * query is passed on, so none can carry data out; the real lookup waits for an allowed request.
 */
#pragma once

#include "runtime/confined/egress/egress.h"

/* Takes the socket. */
void dns_serve(struct egress *egress, int socket);

typedef bool dns_assigner(void *context, const struct host *name, struct address *address);

/* Pure. Adds the reply to `query`, or nothing if it deserves none. */
void dns_answer(struct buffer *reply, struct span query, dns_assigner *assign, void *context);

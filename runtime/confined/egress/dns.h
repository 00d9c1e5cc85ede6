/*
 * The sandbox's resolver. A name's address is a fake IP, which asks nobody, unless the policy wants
 * real answers. Those, and records of other types, are looked up only for names that the policy
 * allows, so no query can carry data to anyone else.
 */
#pragma once

#include "runtime/confined/egress/egress.h"

/* Takes the socket. */
void dns_serve(struct egress *egress, int socket);

/*
 * With `waive = broker`, clients reach the door through proxy variables, and say in their first
 * request where they are going.
 */
#pragma once

#include "runtime/confined/egress/connection.h"

/*
 * Fills in the connection's destination, and sets its next state. Returns whether it got anywhere.
 */
bool proxied_read_destination(struct connection *connection);

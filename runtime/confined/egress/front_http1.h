/* Serves a client that speaks HTTP/1: one exchange at a time, each judged by itself. */
#pragma once

#include "runtime/confined/egress/connection.h"

void front_http1_open(struct connection *connection);

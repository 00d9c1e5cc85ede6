/* Serves a client that speaks HTTP/2: each stream is an exchange, judged by itself. */
#pragma once

#include "runtime/confined/egress/connection.h"

void front_http2_open(struct connection *connection);

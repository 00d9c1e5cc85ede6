/* Speaks HTTP/1.1 to a server: one exchange at a time, and never a request ahead of its turn. */
#pragma once

#include "runtime/confined/egress/upstream.h"

void back_http1_open(struct upstream *upstream);

/* Speaks HTTP/2 to a server: as many exchanges at once as it will take. */
#pragma once

#include "runtime/confined/egress/upstream.h"

void back_http2_open(struct upstream *upstream);

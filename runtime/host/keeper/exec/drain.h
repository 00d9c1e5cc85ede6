/* Output that nobody waits for any more. It is read and dropped, so that its writers live on. */
#pragma once

#include "runtime/lib/base/loop.h"

/* Takes the descriptor, and closes it when its last writer has. */
void drain_adopt(struct event_base *loop, int fd);

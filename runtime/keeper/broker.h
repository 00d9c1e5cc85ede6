/*
 * The connect broker. seccomp stops each connect() and hands it here. One that is bound outside is
 * refused, or its socket is connected to the door in the caller's stead.
 *
 * Every other call simply continues, and may by then name another address. That is safe because
 * the namespace has nowhere to go, and because the door drops whatever the broker did not send.
 */
#pragma once

#include "runtime/keeper/keeper.h"

/* Takes the seccomp listener. */
void broker_open(struct keeper *keeper, int listener);

/*
 * The connect broker. seccomp stops each connect() and hands it here. One that is bound outside is
 * refused, or its socket is connected to the door in the caller's stead.
 *
 * Every other call simply continues, and may by then name another address. That is safe because
 * the namespace has nowhere to go, and because the door drops whatever the broker did not send.
 */
#pragma once

#include <linux/seccomp.h>

#include "runtime/host/keeper/keeper.h"

/* Takes the seccomp listener. */
void broker_open(struct keeper *keeper, int listener);

/* In its place, where the tracer listens: once, and then for each call that it passes on. */
void broker_prepare(int listener);
void broker_serve(struct keeper *keeper, int listener, const struct seccomp_notif *call,
		  uint32_t process);

/* Whether an address is the sandbox's own. */
bool broker_is_inside(const struct keeper *keeper, struct address address);

/* libevent for code that cannot go on without its events. */
#pragma once

#include <event2/event.h>

#include "runtime/lib/base/memory.h"

struct event_base *loop_new(void) never_null;

/*
 * With the usual coarse clock, most timers wake the process twice. Here they wake it once, at the
 * cost of a system call in each turn.
 */
struct event_base *loop_new_precise(void) never_null;

/* A persistent event, already added. */
struct event *event_watch(struct event_base *loop, int fd, short what, event_callback_fn callback,
			  void *argument) never_null;

/* Starts the timer in *event anew, making it first if there is none. */
void event_after(struct event_base *loop, struct event **event, uint64_t milliseconds,
		 event_callback_fn callback, void *argument);

/* Frees *event, if there is one, and clears it. */
void event_drop(struct event **event);

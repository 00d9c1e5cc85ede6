/*
 * A thread that waits for the seccomp listener in the keeper's place, once a sandbox connects to
 * itself. The kernel wakes a thread that is blocked in the receiving call much sooner than an event
 * loop, which makes those connections cheaper, and leaves a signal less time to interrupt one.
 */
#pragma once

#include "runtime/confined/tracer/tracer.h"

/* Answers the call and returns true, or leaves it. It runs in the thread. */
typedef bool receiver_filter(void *context, const struct seccomp_notif *call);

/* Returns a pipe with a struct passed_call for each call that is left, or -1. */
int receiver_start(int listener, receiver_filter *answer, void *context);

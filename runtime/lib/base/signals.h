/* The caller's signals, while they belong to a command that runs elsewhere. */
#pragma once

#include <signal.h>

/*
 * Blocks those that are passed on, with SIGWINCH and SIGCONT, and returns a signalfd of them, or
 * -1. A signal that the caller ignores, as under nohup, stays ignored.
 */
int signals_catch(sigset_t *ret_saved_mask);

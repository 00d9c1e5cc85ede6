/* The signals that Cordon ignores, and those that it passes on to a command. */
#pragma once

#include <signal.h>

/*
 * Sets SIGPIPE and SIGXFSZ. With SIG_IGN, a write to a closed pipe or past 'ulimit -f' just fails.
 * That outlasts exec, so set SIG_DFL before running another's program.
 */
void signals_for_failed_writes(sighandler_t action);

/*
 * Blocks those that are passed on, with SIGWINCH and SIGCONT, and returns a signalfd of them, or
 * -1. A signal that the caller ignores, as under nohup, stays ignored.
 */
int signals_catch(sigset_t *ret_saved_mask);

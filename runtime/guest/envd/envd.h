/*
 * The inner end of 'cordon serve'. Each call of an SDK's is one command in the sandbox, built into
 * init as a copy's is, so it has no more power than the workload and needs no tool. There is no
 * daemon: what outlasts a call, such as a process or a watcher, listens under a name of its own.
 */
#pragma once

/* Reads one call from standard input, and answers it on standard output. Returns the exit code. */
int envd_main(void);

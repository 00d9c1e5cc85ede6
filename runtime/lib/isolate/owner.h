/*
 * Working on a sandbox's files whatever their modes. They belong to the user, but the workload may
 * have closed them to their owner. In a user namespace of its own a process overrides the modes of
 * its user's files, and of no others.
 */
#pragma once

#include <sys/types.h>

#include "runtime/lib/wire/message.h"

/* Moves this process into such a namespace, for good. */
int owner_override_modes(struct error *err);

/* Returns 0, or -1 with *err. What it puts into `answer` goes back to the parent. */
typedef int owner_task(void *context, struct message *answer, struct error *err);

/* Runs `task` in a child that dies with its parent, and that answers on *ret_socket. */
int owner_start(owner_task *task, void *context, int *ret_socket, pid_t *ret_pid,
		struct error *err);

/* Takes the answer, and reaps the child. */
int owner_finish(int socket, pid_t pid, struct message *answer, struct error *err);

/* Both in one. */
int owner_run(owner_task *task, void *context, struct message *answer, struct error *err);

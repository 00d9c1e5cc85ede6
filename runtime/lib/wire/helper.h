/* Starting the programs in libexec/cordon, and talking to them. */
#pragma once

#include <sys/types.h>

#include "runtime/lib/wire/message.h"

enum { HELPER_SOCKET = 3 };

/*
 * Starts a program from libexec/cordon, which is found from this program's own place. It gets a
 * session of its own, no environment, default signals, /dev/null for its standard streams, and one
 * other descriptor: HELPER_SOCKET, a message socket whose peer is *ret_socket. With a NULL
 * `ret_pid` it may outlive the caller: it is then not the caller's child, and has the limit on
 * descriptors that the caller had at first.
 */
int helper_spawn(const char *name, int *ret_socket, pid_t *ret_pid, struct error *err);

/* Gives a helper one request, and waits for its end. *reply has no type if it gave no answer. */
int helper_ask(const char *name, const struct message *request, struct message *reply,
	       struct error *err);

/* Where this program's helpers are, and bin/cordon beside them. */
int helper_folder(char **ret_folder, struct error *err);
char *helper_program(const char *folder) never_null;

/* In a helper: ends it with a word of advice if a person, and not Cordon, has started it. */
void helper_check_started(void);

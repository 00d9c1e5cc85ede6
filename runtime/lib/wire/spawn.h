/* What a command is, as a client describes it and as init starts it. */
#pragma once

#include <sys/ioctl.h>

#include "runtime/lib/wire/message.h"

enum spawn_kind {
	SPAWN_PROGRAM,
	/* The inner end of a copy. These are built into init, so no tool is needed inside. */
	SPAWN_SEND,    /* argv: the path, then a label */
	SPAWN_RECEIVE, /* argv: the path, a label, the source's name, enum placing in decimal */
	SPAWN_READ,    /* argv: the path, then a label */
	SPAWN_WRITE,   /* argv: the path, then a label */
	/* A call of an SDK's; see envd.h. argv is only for the journal. The second runs a program.
	 */
	SPAWN_CALL,
	SPAWN_CALL_TO_RUN,
};

/* What becomes of the sandbox's other processes when a command's own ends */
enum survivors { SURVIVORS_STAY, SURVIVORS_DIE, SURVIVORS_AWAITED };

/*
 * MSG_STARTED carries the outer end of standard input, of standard output and, unless it shares
 * the output's, of standard error. With a terminal the first two are both its master.
 */
struct spawn {
	enum spawn_kind kind;
	bool terminal;
	bool separate_stderr;
	enum survivors survivors;
	bool by_shell; /* the program is the sandbox's shell, whatever argv calls it */
	struct winsize window;
	const char *workdir; /* NULL or "" for /workspace */
	struct strings argv;
};

void spawn_put(struct message *message, const struct spawn *spawn);

/* `workdir` points into the message. */
void spawn_get(struct message *message, struct spawn *spawn);

void spawn_free(struct spawn *spawn);
#define auto_spawn cleanup_with(spawn_free)

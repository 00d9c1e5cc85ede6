/* What a command is, as a client describes it and as init starts it. */
#pragma once

#include <sys/ioctl.h>

#include "runtime/lib/wire/message.h"

enum job_kind {
	JOB_PROGRAM,
	/* The inner end of a copy. These are built into init, so no tool is needed inside. */
	JOB_SEND,    /* argv: the path, then a label */
	JOB_RECEIVE, /* argv: the path, a label, the source's name, enum placing in decimal */
	JOB_READ,    /* argv: the path, then a label */
	JOB_WRITE,   /* argv: the path, then a label */
};

/* What becomes of the sandbox's other processes when a job's own ends */
enum survivors { SURVIVORS_STAY, SURVIVORS_DIE, SURVIVORS_AWAITED };

/*
 * MSG_STARTED carries the outer end of standard input, of standard output and, unless it shares
 * the output's, of standard error. With a terminal the first two are both its master.
 */
struct job {
	enum job_kind kind;
	bool terminal;
	bool separate_stderr;
	enum survivors survivors;
	bool by_shell; /* the program is the sandbox's shell, whatever argv calls it */
	struct winsize window;
	const char *workdir; /* NULL or "" for /workspace */
	struct strings argv;
};

void job_put(struct message *message, const struct job *job);

/* `workdir` points into the message. */
void job_get(struct message *message, struct job *job);

void job_free(struct job *job);
#define auto_job cleanup_with(job_free)

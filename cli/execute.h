/* What exec, run, connect and create share: from options to a running command, and its report. */
#pragma once

#include "cli/command.h"
#include "runtime/api/jobs.h"

#define EXEC_OPTIONS \
	(TAKES(TIMEOUT) | TAKES(WORKDIR) | TAKES(ENV) | TAKES(TTY) | TAKES(NO_TTY) | TAKES(RAW))

/* Checks the values of --env, and adds them. */
int execute_read_variables(const struct arguments *arguments, struct strings *variables,
			   struct error *err);

/*
 * Reads the options and, unless the request has one, the command: what follows "--", or the words
 * left.
 */
int execute_prepare(struct arguments *arguments, struct exec_request *request, struct error *err);

/* The same for a login shell, which has no timeout unless one is given. */
int execute_prepare_login(struct arguments *arguments, struct exec_request *request,
			  struct error *err);

/* Returns the command's exit code. */
int execute(struct arguments *arguments, struct session *session,
	    const struct exec_request *request, struct error *err);

/* The line that follows a failed command, if anything was denied. */
void execute_explain_denials(const struct journal_records *denials);

/* What there is to say about a job that has ended. */
void execute_explain_job(const struct job *job);

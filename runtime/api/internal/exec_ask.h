/* The first step of exec.c's operations, for jobs.c. */
#pragma once

#include "runtime/api/exec.h"

/* Sends MSG_EXEC. *reply is the keeper's answer if the command has started. */
int exec_ask(struct session *session, const struct exec_request *request, enum tending tending,
	     struct message *reply, struct error *err);

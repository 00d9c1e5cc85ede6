/* Which of a command's arguments are this machine's files, when the command runs on another. */
#pragma once

#include "cli/command.h"
#include "runtime/frontends/remote/request.h"

/* Adds a transfer for each, and respells it in `arguments` for the far side. */
int gateway_files_plan(const struct subcommand *command, struct arguments *arguments,
		       struct gateway_request *request, struct error *err);

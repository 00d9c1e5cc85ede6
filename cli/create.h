/* From create's options to a sandbox, for the other commands that make one. */
#pragma once

#include "cli/command.h"
#include "cli/settings.h"
#include "runtime/api/create.h"

#define CREATE_OPTIONS                                                                            \
	(TAKES(NAME) | TAKES(PROFILE) | TAKES(POLICY) | TAKES(UPLOAD) | TAKES(AGENT) |            \
	 TAKES(PROVIDER) | TAKES(PROJECT) | TAKES(FROM) | TAKES(NO_GIT_IGNORE) | TAKES(FORWARD) | \
	 TAKES(LABEL) | TAKES(AUTO_PROVIDERS) | TAKES(NO_AUTO_PROVIDERS) | SETTING_OPTIONS)

/* The name, if one is given, and the values of --env, which the caller frees. */
int create_read_name_and_variables(struct arguments *arguments, struct create_request *wanted,
				   struct error *err);

/* Completes `request` from the options, with a policy too unless it has one, and makes the sandbox.
 */
int create_from_options(const struct arguments *arguments, struct session *session,
			struct create_request request, struct error *err);

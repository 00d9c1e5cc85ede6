/* What the commands that report on sandboxes share. */
#pragma once

#include "cli/command.h"

/* As INI, or as the JSON that is stored. */
void report_policy(const struct policy *policy, bool json);

/* Prints the session's sandbox as `get` does. */
int report_one(struct session *session, bool json, struct error *err);

/* Adds "saved", the folders in which this command has saved work, if there are any. */
void report_add_saved(const struct session *session, json_t *report);

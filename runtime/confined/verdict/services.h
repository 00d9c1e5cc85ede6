/* Which credential belongs to which service, as profiles/tables/credentials.ini has it. */
#pragma once

#include "policy/table.h"

/* The section that lists this word under `key`, or NULL. */
const json_t *service_with(const char *key, const char *word);

/* Whether a listed variable starts with this word, in any case. */
bool service_has_prefix(struct span word);

/* Whether this header line is where `variable` authenticates a request to `host`. */
bool service_takes(const char *variable, const char *host, struct span header);

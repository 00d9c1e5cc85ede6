/* From the options of 'cordon serve', each a list of its values, to a server that listens. */
#pragma once

#include "runtime/frontends/serve/server.h"

/* An option's first value, or NULL. */
const char *setup_option(const json_t *options, const char *name);

/* The file of keys: that of --keys, or the state folder's. */
int setup_find_keys(const json_t *options, struct keys *keys, struct error *err);

int setup_server(struct server *server, const json_t *options, struct error *err);

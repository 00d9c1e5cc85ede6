/* The routes that make a sandbox or a snapshot: from a template, a snapshot, or a sandbox. */
#pragma once

#include "runtime/frontends/serve/registry.h"
#include "runtime/frontends/serve/request.h"

request_handler create_from_template;
void create_forks(struct request *request, struct served *served);
void create_snapshot(struct request *request, struct served *served);

/* The key's own, by its id or its name. NULL if this server has none. */
struct served *find_snapshot(const struct request *request, const char *which);

/* Adds "timeout" and "ends" to the terms, by that member of the body. */
int read_timeout(const json_t *body, const char *member, json_t *terms, struct error *err);

/* Sets "network" in the terms. */
int read_network(const struct request *request, const json_t *given, const char *template,
		 json_t *terms, struct error *err);

/* What a sandbox's journal says of the request. */
char *words_for_journal(const struct request *request) never_null;

/*
 * The sandboxes that the server has made. All that it knows of one is in its terms, which are
 * stored with the sandbox, so a restart loses nothing:
 *
 *   "served"                      TERMS_VERSION
 *   "key", "template", "metadata", "memory", "network", "public"
 *   "secret"                      from which, with its key's hash, its token is made
 *   "started", "ends"             milliseconds since 1970; "timeout" is in seconds
 *   "paused", "on_timeout" ("kill", "pause" or "stop"), "resumes"
 *
 * A snapshot is a fork that stays stopped. It has "names" and "source", and no end.
 */
#pragma once

#include "runtime/frontends/serve/digest.h"
#include "runtime/frontends/serve/server.h"

enum { TERMS_VERSION = 1 };

struct served {
	char *id;
	struct server *server;
	json_t *terms;
	bool is_made, is_leaving;
	struct event *end;
	uint64_t measured_at, cpu_ms;
	LIST_ENTRY(served) link;
};

int registry_load(struct server *server, struct error *err);

/* Forgets those that the operator has deleted. */
void registry_review(struct server *server);

/* Takes `terms`. It counts against the quotas from now on, and is found once it `is_made`. */
struct served *registry_add(struct server *server, const char *id, json_t *terms) never_null;
void registry_remove(struct served *served);

/* NULL if there is none. The first also finds one that is being made or deleted. */
struct served *registry_find_any(const struct server *server, const char *id);
struct served *registry_find(const struct server *server, const char *id);

/* Takes `terms`, and has the sandbox end when they say. */
void served_use_terms(struct served *served, json_t *terms);

bool served_is_paused(const struct served *served);
bool served_is_snapshot(const struct served *served);
struct digest served_token(const struct served *served, const char *key_hash);

/*
 * Has a worker store `changes` to the terms, which it takes and which hold at once, and `then` do
 * that; see tasks.h. If it fails they are taken back. `done` and `log` may be NULL.
 */
void served_change(struct served *served, json_t *changes, const char *then, const char *log,
		   order_done *done, void *context);
void served_delete(struct served *served, const char *log, order_done *done, void *context);

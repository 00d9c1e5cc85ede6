/*
 * Several servers as one, with no coordinator. An id names the server that has the sandbox, and any
 * other forwards to that. A peer is sent the client's own credentials and checks them itself, and
 * what comes from a peer is never passed on again.
 */
#pragma once

#include "runtime/frontends/serve/request.h"

/* Follows the file, which has a line of HOST:PORT for each server, and perhaps the word "draining".
 */
int fleet_refresh(struct fleet *fleet, struct error *err);
int fleet_parse(struct fleet *fleet, struct span text, struct error *err);

bool fleet_is_draining(const struct fleet *fleet);
bool fleet_has_others(const struct request *request);

/* A new id of this server's. `kind` is its first letter. */
char *fleet_new_id(const struct fleet *fleet, char kind) never_null;

/* Returns true if the id is another server's, and the request is on its way there. */
bool fleet_forward(struct request *request, const char *id);

/*
 * Sends a collected request to the other servers in turn, and replies as the first does that
 * succeeds. If none does, it fails with `err`.
 */
void fleet_pass_on(struct request *request, const struct error *err);

/* `replies` has {"status", "body", "more"} for each other server; the status is 502 if it is lost.
 */
typedef void fleet_gathered(struct request *request, const json_t *replies);

/* Asks them all at once for `target`, with the request's headers. */
void fleet_gather(struct request *request, struct span target, fleet_gathered *done);

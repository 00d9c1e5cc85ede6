/*
 * A request and its response. This is the gate: an exchange reaches a server only after
 * exchange_judge has allowed it, and what is sent is the very value that was judged.
 */
#pragma once

#include <sys/queue.h>

#include "policy/decide.h"
#include "runtime/egress/dial.h"
#include "runtime/egress/flow.h"

enum exchange_state {
	EXCHANGE_ARRIVING, /* its head is not whole yet */
	EXCHANGE_ALLOWED,  /* and in need of a server */
	EXCHANGE_SENT,
	EXCHANGE_ANSWERED, /* no server has a part in it any more */
};

struct exchange {
	struct connection *connection;
	enum exchange_state state;
	struct flow request, response;
	bool may_continue; /* the server has sent 100, and the client is yet to hear it */
	bool is_local;     /* the response is Cordon's own */

	struct request judged;
	struct ruling ruling;
	bool noted;
	struct upstream *upstream;
	TAILQ_ENTRY(exchange) link;
};

struct exchange *exchange_new(struct connection *connection) never_null;

/* Whoever made it is done with it, finished or not. */
void exchange_free(struct exchange *exchange);

/* Call once the request's head is whole. */
void exchange_judge(struct exchange *exchange);

/* Judges it again after the policy has changed. False if it has to be cut off. */
bool exchange_review(struct exchange *exchange);

/* It is about to be sent. */
void exchange_note_allowed(struct exchange *exchange);

/* These answer it in Cordon's own words, or break its response if that has begun. */
void exchange_refuse_malformed(struct exchange *exchange, const struct error *err);
void exchange_refuse_address(struct exchange *exchange, const struct peer *peer);
void exchange_fail(struct exchange *exchange, const char *detail);

/*
 * A request and its response. This is the gate: an exchange reaches a server only after it has been
 * allowed here, and but for secrets, what is sent has passed in every way that it can be read.
 */
#pragma once

#include <sys/queue.h>

#include "policy/decide.h"
#include "runtime/confined/egress/approval.h"
#include "runtime/confined/egress/dial.h"
#include "runtime/confined/egress/mask.h"
#include "runtime/confined/egress/recorder.h"
#include "runtime/confined/egress/transcript.h"

enum { COLLECTED_BYTES_MAX = 64 << 20 }; /* of all the bodies that are being held to be judged */

enum exchange_state {
	EXCHANGE_ARRIVING,   /* its head is not whole yet */
	EXCHANGE_COLLECTING, /* its body has to be whole before it can be judged */
	EXCHANGE_DRAINING,   /* it will not be sent, but an inspection records its body */
	EXCHANGE_PREPARING,  /* to ask the user */
	EXCHANGE_ASKING,
	EXCHANGE_ALLOWED, /* and in need of a server */
	EXCHANGE_SENT,
	EXCHANGE_ANSWERED, /* no server has a part in it any more */
};

enum side { SIDE_CLIENT, SIDE_SERVER };

/* An exchange's stream, on a side that speaks HTTP/2. */
struct http2_stream {
	int32_t id;
	size_t unacknowledged, growth; /* of its window */
	bool deferred, unreadable;
};

struct exchange {
	struct connection *connection;
	enum exchange_state state;
	struct flow request, response;
	struct http2_stream http2[2]; /* by side */
	bool may_continue;            /* the client is owed a 100 Continue */

	struct request judged;
	struct ruling ruling;
	struct approval approval;
	bool approved;
	enum { NOTED_NOTHING, NOTED_UNDER_WAY, NOTED_OVER } noted;
	uint64_t prepared_at, sent_at; /* 0 until then */
	uint64_t bytes[2];             /* of the body, by the side that sent it */
	struct address_text dialled;
	struct transcript transcript;
	const char *trouble, *remedy; /* see exchange_advise */
	size_t collected;
	struct mask mask;
	struct recorder recorder;

	struct upstream *upstream;
	unsigned attempts;
	TAILQ_ENTRY(exchange) link;
};

static inline bool exchange_is_passed(const struct exchange *exchange)
{
	return exchange->ruling.decision == DECISION_ALLOW ||
	       (exchange->ruling.decision == DECISION_ASK && exchange->approved);
}

static inline bool exchange_awaits_user(const struct exchange *exchange)
{
	return exchange->state == EXCHANGE_PREPARING || exchange->state == EXCHANGE_ASKING;
}

struct exchange *exchange_new(struct connection *connection) never_null;

/* Whoever made it is done with it, finished or not. */
void exchange_free(struct exchange *exchange);

/* Call once the request's head is whole. */
void exchange_judge(struct exchange *exchange);

/* Call while it is collecting, draining or preparing. Returns whether that is over. */
bool exchange_collect(struct exchange *exchange);

/* Its body has been sent on, and no longer counts as collected. */
void exchange_release(struct exchange *exchange);

/* Judges it again after the policy has changed. False if it has to be cut off. */
bool exchange_review(struct exchange *exchange);

/* The section under which its server is dialled. */
const struct egress_section *exchange_section(const struct exchange *exchange);

/* Whether that section allows the upstream's address. */
bool exchange_may_use(const struct exchange *exchange, const struct upstream *upstream);
bool exchange_needs_http1(const struct exchange *exchange);

/* Parts it from its upstream, if it has one. The second is for when the response is whole. */
void exchange_detach(struct exchange *exchange);
void exchange_finish(struct exchange *exchange);

/* RFC 9110 9.2.2: a proxy may send no other request twice. */
bool exchange_is_idempotent(const struct exchange *exchange);

/* Has the request sent anew. False if its body is gone, or it has been tried too often. */
bool exchange_retry(struct exchange *exchange);

/* Has whatever is in `mask` blotted out of the response. */
void exchange_mask_response(struct exchange *exchange);

/* Has `trouble` journalled with the request, and offered as a hint. Both are copied. */
void exchange_advise(struct exchange *exchange, const char *trouble, const char *remedy);

/* These answer it in Cordon's own words, or break its response if that has begun. */
void exchange_refuse_malformed(struct exchange *exchange, const struct error *err);
void exchange_refuse_address(struct exchange *exchange, const struct peer *peer);
void exchange_fail(struct exchange *exchange, const char *detail);

/*
 * The decisions. They are pure functions of a policy and of values that were validated and
 * normalised before they came here, and those same values are what is dialled and sent.
 */
#pragma once

#include "policy/policy.h"

struct destination {
	struct host host;
	uint16_t port;
	struct strings programs; /* the connecting program, then its ancestors */
	uint32_t process;        /* as an inspection counts them; no decision depends on it */
};

enum dialect { DIALECT_GRAPHQL, DIALECT_RPC, DIALECTS };

struct request {
	const struct destination *to;
	const char *method;
	struct target target;
	LIST(struct target) spellings; /* further ways to read what is sent */
	LIST(const char *) overrides;  /* methods named by override headers */
	bool is_websocket;
	struct calls calls[DIALECTS]; /* for those that policy_dialects asked for */
};

enum decision {
	DECISION_DENY,
	DECISION_ASK, /* denied unless the user approves */
	DECISION_ALLOW,
};

enum reason {
	REASON_NO_SECTION,   /* nothing names the host and port */
	REASON_OTHER_BINARY, /* a section does, for other programs */
	REASON_NOT_ALLOWED,  /* a section does, but not this method and path */
	REASON_CALL,         /* or not what the body asks for */
	REASON_UPGRADE,
	REASON_DENY_RULE,
	REASON_ALLOWED,
};

struct ruling {
	enum decision decision;
	enum reason reason; /* anything but REASON_ALLOWED on an allow means that audit passed it */
	const struct egress_section *section; /* NULL only in a denial */
	const char *origin;                   /* the deciding line, if there is one */
	const char *method;                   /* the one that was ruled on */
	const struct calls *calls;            /* if the body decided */
	const struct call *call; /* and which call of it, unless it was not understood */
	bool is_blocked;
};

enum route {
	ROUTE_REFUSE,  /* connect() fails */
	ROUTE_EXPLAIN, /* it is accepted, so that its requests can be denied in words; never with
			  real answers, where a port must not look open */
	ROUTE_INSPECT,
	ROUTE_SPLICE, /* policy_decide_tcp allows it, or asks */
};

bool policy_names_host(const struct policy *policy, const struct host *host);

/*
 * The section under which the name may be looked up outside, or NULL. With `of_service`, the name
 * may also lie beneath an allowed one by two labels such as _mongodb._tcp.
 */
const struct egress_section *policy_section_for_lookup(const struct policy *policy,
						       const struct host *name, bool of_service);

bool policy_has_binary_rules(const struct policy *policy);
bool section_covers(const struct egress_section *section, const struct host *host, uint16_t port);

enum route policy_route(const struct policy *policy, const struct destination *to);
struct ruling policy_decide_tcp(const struct policy *policy, const struct destination *to);

/*
 * Reads the client's `text` into a request that has all else, and picks what to send. That is
 * `text` itself if the policy allows it however it is read, and otherwise its normal form.
 */
int policy_read_target(const struct policy *policy, struct arena *arena, struct span text,
		       struct request *request, struct span *ret_sent, struct error *err);

/* The set of dialects in which the request's body has to be read before policy_decide. */
unsigned policy_dialects(const struct policy *policy, const struct request *request);
struct ruling policy_decide(const struct policy *policy, const struct request *request);

/* Whether `address`, which `host` is or resolved to, may be dialled under the allowing section. */
bool policy_admits_address(const struct egress_section *section, const struct host *host,
			   struct address address, bool is_this_machine);

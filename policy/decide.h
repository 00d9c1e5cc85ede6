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
};

struct request {
	const struct destination *to;
	const char *method;
	struct target target;
	LIST(const char *) overrides; /* methods named by override headers */
	const char *upgrade;          /* the protocol asked for, or NULL */
};

enum decision { DECISION_DENY, DECISION_ALLOW };

enum reason {
	REASON_NO_SECTION,   /* nothing names the host and port */
	REASON_OTHER_BINARY, /* a section does, for other programs */
	REASON_NOT_ALLOWED,  /* a section does, but not this method and path */
	REASON_UPGRADE,
	REASON_DENY_RULE,
	REASON_ALLOWED,
};

struct ruling {
	enum decision decision;
	enum reason reason; /* anything but REASON_ALLOWED on an allow means that audit passed it */
	const struct egress_section *section;
	const char *origin; /* the deciding line; NULL with REASON_NO_SECTION */
	const char *method; /* the one that was ruled on */
};

enum route {
	ROUTE_REFUSE,  /* connect() fails */
	ROUTE_EXPLAIN, /* it is accepted, so that its requests can be denied in words */
	ROUTE_INSPECT,
};

bool policy_names_host(const struct policy *policy, const struct host *host);
bool policy_has_binary_rules(const struct policy *policy);

enum route policy_route(const struct policy *policy, const struct destination *to);
struct ruling policy_decide(const struct policy *policy, const struct request *request);

/* Whether `address`, which `host` is or resolved to, may be dialled under the allowing section. */
bool policy_admits_address(const struct egress_section *section, const struct host *host,
			   struct address address, bool is_this_machine);

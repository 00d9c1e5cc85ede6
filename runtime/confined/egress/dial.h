/*
 * From an allowed destination to a connected socket. This is the only code that connects outward,
 * and it checks each address just before it dials that same address.
 */
#pragma once

#include "policy/decide.h"
#include "runtime/confined/egress/egress.h"
#include "runtime/confined/egress/resolver.h"

enum {
	DIAL_MS = 30 * 1000,
	DIAL_NEXT_ADDRESS_MS = 250, /* RFC 8305: before the next is tried beside it */
};

/* Where a connection leads, kept so that it can be judged again for another request or policy. */
struct peer {
	struct address address;
	bool is_this_machine;
	bool pinned;  /* it came from a section's `address`, not from the name */
	bool unknown; /* only the proxy can look it up */
};

/* One address that is being tried */
struct attempt {
	struct dial *dial;
	struct peer peer;
	struct event *event; /* on its socket; NULL once it is over */
};

struct dial {
	/* Set by the owner. `section` has to outlive the dial. */
	struct egress *egress;
	const struct destination *to;
	const struct egress_section *section;
	void (*wake)(void *owner); /* the state has changed; never called from dial_start */
	void *owner;
	uint64_t patience_ms;
	bool proxy_forwards; /* a proxy will be sent plain requests, so it needs no CONNECT */
	bool is_trial; /* it only checks the addresses, and looks up no name that the policy lacks
			*/

	enum { DIAL_PENDING, DIAL_CONNECTED, DIAL_FORBIDDEN, DIAL_FAILED, DIAL_ADMITTED } state;
	int socket;       /* for the owner to take, once connected */
	struct peer peer; /* the one connected to, or forbidden */
	int cause;        /* an errno value, or 0 if the name did not resolve */

	bool through_proxy;

	int proxy_status;
	struct buffer proxy_answer;
	struct resolved candidates;
	struct attempt *attempts; /* one for each of those */
	size_t tried, under_way;
	struct waiter waiter;
	struct event *event, *next_address; /* the first waits for a proxy's answer */
};

void dial_start(struct dial *dial);
void dial_close(struct dial *dial);

/* The server's address that was dialled last, or "". */
struct address_text dial_address(const struct dial *dial);

/* Why it failed, in words. */
char *dial_explain(const struct dial *dial) never_null;

bool peer_suits(const struct peer *peer, const struct egress_section *section,
		const struct host *host);

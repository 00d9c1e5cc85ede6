/* Reading a DNS query and writing its reply (RFC 1035, section 4). Pure. */
#pragma once

#include "policy/host.h"
#include "runtime/lib/base/buffer.h"

enum dns_code { DNS_FINE, DNS_MALFORMED, DNS_SERVER_FAILED, DNS_NO_SUCH_NAME, DNS_NOT_IMPLEMENTED };

struct dns_query {
	unsigned id, flags;
	struct span question; /* as it came; empty if it is malformed */
	enum dns_code code;   /* unless it is fine, that is all the answer there is */
	struct host name;
	unsigned type; /* 0 for another class than the Internet's */
};

/* False if it deserves no reply. */
bool dns_read(struct span bytes, struct dns_query *query);

/* With those of the addresses that are of the type asked for. */
void dns_reply(struct buffer *out, const struct dns_query *query, enum dns_code code,
	       const struct address *addresses, size_t count);

/* With the answers in a server's reply to the same question, and nothing else of that. */
void dns_relay(struct buffer *out, const struct dns_query *query, struct span reply);

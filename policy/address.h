/* IP addresses and ranges, and which of them are public. Pure: nothing here touches the network. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "runtime/lib/base/memory.h"
#include "runtime/lib/base/span.h"

/* IPv4 is held in its IPv6-mapped form, so that the two spellings cannot be told apart. */
struct address {
	uint8_t bytes[16];
};

struct range {
	struct address first;
	unsigned prefix; /* of the 128 bits */
};

enum address_class {
	ADDRESS_RESERVED, /* unspecified, multicast, documentation, tunnels, unassigned */
	ADDRESS_LOOPBACK,
	ADDRESS_LINK_LOCAL,
	ADDRESS_PRIVATE,
	ADDRESS_PUBLIC,
};

struct address_text {
	char text[INET6_ADDRSTRLEN];
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Takes only the standard spellings: 127.1 and 0x7f000001 are not addresses here. */
bool address_parse(struct span text, struct address *address);
struct address_text address_text(struct address address);

struct address address_from_v4(uint32_t number);
uint32_t address_to_v4(struct address address);
bool address_is_v4(struct address address);
bool address_equal(struct address a, struct address b);
bool address_is_unspecified(struct address address);

/* False unless the family is AF_INET or AF_INET6. */
bool address_from_socket(const union socket_address *from, struct address *address, uint16_t *port);
socklen_t address_to_socket(struct address address, uint16_t port, int family,
			    union socket_address *to);

enum address_class address_classify(struct address address);
const char *address_class_name(enum address_class class);

/* Reads ADDRESS or ADDRESS/BITS. */
int range_parse(const char *text, struct range *range, struct error *err);
bool range_contains(const struct range *range, struct address address);

/* Whether the range is narrow enough to be meant as a grant of what is not public in it. */
bool range_is_explicit(const struct range *range);

#include "policy/address.h"

#include <arpa/inet.h>
#include <string.h>

enum { V4_AT = 12, V4_PREFIX = 96 };

#define V4(a, b, c, bits)                                              \
	{                                                              \
		{ { [10] = 0xff, 0xff, a, b, c } }, V4_PREFIX + (bits) \
	}
#define V6(bits, ...)                     \
	{                                 \
		{ { __VA_ARGS__ } }, bits \
	}

/* From IANA's special-purpose registries. The first match decides; no match is reserved. */
static const struct {
	struct range range;
	enum address_class class;
} classes[] = {
	{ V4(0, 0, 0, 8), ADDRESS_RESERVED },
	{ V4(10, 0, 0, 8), ADDRESS_PRIVATE },
	{ V4(100, 64, 0, 10), ADDRESS_PRIVATE },
	{ V4(127, 0, 0, 8), ADDRESS_LOOPBACK },
	{ { { { [10] = 0xff, 0xff, 168, 63, 129, 16 } }, 128 },
	  ADDRESS_LINK_LOCAL }, /* Azure's host agent */
	{ V4(169, 254, 0, 16), ADDRESS_LINK_LOCAL },
	{ V4(172, 16, 0, 12), ADDRESS_PRIVATE },
	{ V4(192, 0, 0, 24), ADDRESS_RESERVED },
	{ V4(192, 0, 2, 24), ADDRESS_RESERVED },
	{ V4(192, 88, 99, 24), ADDRESS_RESERVED },
	{ V4(192, 168, 0, 16), ADDRESS_PRIVATE },
	{ V4(198, 18, 0, 15), ADDRESS_RESERVED },
	{ V4(198, 51, 100, 24), ADDRESS_RESERVED },
	{ V4(203, 0, 113, 24), ADDRESS_RESERVED },
	{ V4(224, 0, 0, 3), ADDRESS_RESERVED },
	{ V4(0, 0, 0, 0), ADDRESS_PUBLIC },
	{ V6(128, [15] = 1), ADDRESS_LOOPBACK },
	{ V6(10, 0xfe, 0x80), ADDRESS_LINK_LOCAL },
	{ V6(10, 0xfe, 0xc0), ADDRESS_PRIVATE },
	{ V6(7, 0xfc), ADDRESS_PRIVATE },
	{ V6(23, 0x20, 0x01), ADDRESS_RESERVED }, /* Teredo among others */
	{ V6(32, 0x20, 0x01, 0x0d, 0xb8), ADDRESS_RESERVED },
	{ V6(16, 0x20, 0x02), ADDRESS_RESERVED }, /* 6to4 */
	{ V6(20, 0x3f, 0xff), ADDRESS_RESERVED },
	{ V6(3, 0x20), ADDRESS_PUBLIC },
};

struct address address_from_v4(uint32_t number)
{
	struct address address = { { [10] = 0xff, 0xff } };

	number = htonl(number);
	memcpy(address.bytes + V4_AT, &number, sizeof(number));
	return address;
}

uint32_t address_to_v4(struct address address)
{
	uint32_t number;

	memcpy(&number, address.bytes + V4_AT, sizeof(number));
	return ntohl(number);
}

bool address_is_v4(struct address address)
{
	return memcmp(address.bytes, address_from_v4(0).bytes, V4_AT) == 0;
}

bool address_equal(struct address a, struct address b)
{
	return memcmp(a.bytes, b.bytes, sizeof(a.bytes)) == 0;
}

bool address_is_unspecified(struct address address)
{
	return address_equal(address, (struct address){ 0 }) ||
	       address_equal(address, address_from_v4(0));
}

bool address_parse(struct span text, struct address *address)
{
	bool bracketed = span_starts(text, "[") && span_ends(text, "]");
	struct address_text copy;

	if (bracketed)
		text = span_first(span_after(text, 1), text.length - 2);
	if (!span_to_text(text, copy.text, sizeof(copy.text)))
		return false;
	*address = address_from_v4(0);
	return (!bracketed && inet_pton(AF_INET, copy.text, address->bytes + V4_AT) == 1) ||
	       inet_pton(AF_INET6, copy.text, address->bytes) == 1;
}

struct address_text address_text(struct address address)
{
	struct address_text out;
	bool v4 = address_is_v4(address);

	inet_ntop(v4 ? AF_INET : AF_INET6, address.bytes + (v4 ? V4_AT : 0), out.text,
		  sizeof(out.text));
	return out;
}

bool address_from_socket(const union socket_address *from, struct address *address, uint16_t *port)
{
	if (from->any.sa_family == AF_INET)
		*address = address_from_v4(ntohl(from->v4.sin_addr.s_addr));
	else if (from->any.sa_family == AF_INET6)
		memcpy(address->bytes, &from->v6.sin6_addr, sizeof(address->bytes));
	else
		return false;
	*port = ntohs(from->v4.sin_port); /* at the same place in both */
	return true;
}

socklen_t address_to_socket(struct address address, uint16_t port, int family,
			    union socket_address *to)
{
	memset(to, 0, sizeof(*to));
	to->any.sa_family = (sa_family_t)family;
	to->v4.sin_port = htons(port);
	if (family == AF_INET) {
		to->v4.sin_addr.s_addr = htonl(address_to_v4(address));
		return sizeof(to->v4);
	}
	memcpy(&to->v6.sin6_addr, address.bytes, sizeof(address.bytes));
	return sizeof(to->v6);
}

enum address_class address_classify(struct address address)
{
	static const struct range nat64 = V6(96, 0x00, 0x64, 0xff, 0x9b);

	if (range_contains(&nat64, address))
		address = address_from_v4(address_to_v4(address));
	for (size_t i = 0; i < COUNT(classes); i++)
		if (range_contains(&classes[i].range, address))
			return classes[i].class;
	return ADDRESS_RESERVED;
}

const char *address_class_name(enum address_class class)
{
	static const char *const names[] = {
		[ADDRESS_RESERVED] = "reserved",     [ADDRESS_LOOPBACK] = "loopback",
		[ADDRESS_LINK_LOCAL] = "link-local", [ADDRESS_PRIVATE] = "private",
		[ADDRESS_PUBLIC] = "public",
	};

	return names[class];
}

static struct address masked(struct address address, unsigned prefix)
{
	for (unsigned i = prefix / 8; i < sizeof(address.bytes); i++)
		address.bytes[i] &= (uint8_t)(i == prefix / 8 ? 0xff00U >> prefix % 8 : 0);
	return address;
}

int range_parse(const char *text, struct range *range, struct error *err)
{
	struct span address, bits;
	bool has_bits = span_split(span_of(text), '/', &address, &bits);
	unsigned width = span_has(address, ':') ? 128 : 32;
	uint64_t prefix = width;

	if (!address_parse(address, &range->first) ||
	    (has_bits && !span_to_number(bits, width, &prefix)))
		return fail(err, ERR_INVALID,
			    "'%s' is not an address or a range; write it like 10.0.0.0/8", text);
	range->prefix = 128 - width + (unsigned)prefix;

	struct address first = masked(range->first, range->prefix);
	if (!address_equal(first, range->first))
		return fail(err, ERR_INVALID,
			    "'%s' is not the start of its range; did you mean '%s/%u'?", text,
			    address_text(first).text, (unsigned)prefix);
	return 0;
}

bool range_contains(const struct range *range, struct address address)
{
	return address_is_v4(range->first) == address_is_v4(address) &&
	       address_equal(masked(address, range->prefix), range->first);
}

bool range_is_explicit(const struct range *range)
{
	/* The widest private blocks are 10.0.0.0/8 and fc00::/7. */
	return range->prefix >= (address_is_v4(range->first) ? V4_PREFIX + 8 : 7);
}

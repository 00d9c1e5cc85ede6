/* The answers that the keeper gives to a SYN that it has held back, or to a datagram. IPv4 only. */
#pragma once

#include "runtime/lib/base/buffer.h"

enum { SYN_BYTES_MAX = 128, ADMITTED_TTL = 255 };

struct syn {
	unsigned char bytes[SYN_BYTES_MAX];
	size_t length;
	uint32_t from, to;
	uint16_t from_port;
};

/* False unless `packet` has IP and TCP headers, and nothing after them. */
bool syn_parse(struct span packet, struct syn *syn);

void packet_admit(struct buffer *out, const struct syn *syn); /* the same, with ADMITTED_TTL */
void packet_reset(struct buffer *out, const struct syn *syn);
void packet_unreachable(struct buffer *out, const struct syn *syn);

/* ICMP's "administratively prohibited", for the packet that starts with `headers`. */
void packet_prohibited(struct buffer *out, struct span headers, uint32_t from, uint32_t to);

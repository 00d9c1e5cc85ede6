#include "runtime/host/keeper/net/packet.h"

#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <string.h>

static size_t ip_length(const unsigned char *packet)
{
	return (size_t)(packet[0] & 0xf) * 4;
}

static struct tcphdr tcp_of(const struct syn *syn)
{
	struct tcphdr tcp;

	memcpy(&tcp, syn->bytes + ip_length(syn->bytes), sizeof(tcp));
	return tcp;
}

bool syn_parse(struct span packet, struct syn *syn)
{
	struct iphdr ip;

	if (packet.length < sizeof(ip) || packet.length > sizeof(syn->bytes))
		return false;
	memcpy(syn->bytes, packet.data, packet.length);
	memcpy(&ip, packet.data, sizeof(ip));
	if (packet.length < ip_length(syn->bytes) + sizeof(struct tcphdr))
		return false;
	syn->length = packet.length;
	syn->from = ntohl(ip.saddr);
	syn->to = ntohl(ip.daddr);
	syn->from_port = ntohs(tcp_of(syn).source);
	return true;
}

/* RFC 1071. `sum` is that of the pseudo-header, if there is one. */
static void put_checksum(unsigned char *data, size_t length, size_t at, uint32_t sum)
{
	data[at] = data[at + 1] = 0;
	for (size_t i = 0; i < length; i++)
		sum += i % 2 ? data[i] : (uint32_t)data[i] << 8;
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	data[at] = (unsigned char)(~sum >> 8);
	data[at + 1] = (unsigned char)~sum;
}

/* The kernel fills in the IP header's length and checksum, but not the payload's checksum. */
static void add_packet(struct buffer *out, uint32_t from, uint32_t to, uint8_t protocol,
		       void *payload, size_t length)
{
	struct iphdr ip = { .ihl = 5,
			    .version = 4,
			    .ttl = ADMITTED_TTL,
			    .protocol = protocol,
			    .saddr = htonl(from),
			    .daddr = htonl(to) };
	uint32_t pseudo = (from >> 16) + (from & 0xffff) + (to >> 16) + (to & 0xffff) + protocol +
			  (uint32_t)length;

	if (protocol == IPPROTO_TCP)
		put_checksum(payload, length, offsetof(struct tcphdr, check), pseudo);
	else
		put_checksum(payload, length, offsetof(struct icmphdr, checksum), 0);
	buffer_add(out, &ip, sizeof(ip));
	buffer_add(out, payload, length);
}

void packet_admit(struct buffer *out, const struct syn *syn)
{
	struct syn copy = *syn;
	size_t skipped = ip_length(syn->bytes);

	add_packet(out, syn->from, syn->to, IPPROTO_TCP, copy.bytes + skipped,
		   syn->length - skipped);
}

void packet_reset(struct buffer *out, const struct syn *syn)
{
	struct tcphdr asked = tcp_of(syn);
	struct tcphdr reset = { .source = asked.dest,
				.dest = asked.source,
				.ack_seq = htonl(ntohl(asked.seq) + 1),
				.doff = 5,
				.rst = 1,
				.ack = 1 };

	add_packet(out, syn->to, syn->from, IPPROTO_TCP, &reset, sizeof(reset));
}

static void add_error(struct buffer *out, uint8_t code, struct span about, uint32_t from,
		      uint32_t to)
{
	unsigned char message[sizeof(struct icmphdr) + SYN_BYTES_MAX] = { ICMP_DEST_UNREACH, code };

	about = span_first(about, SYN_BYTES_MAX);
	memcpy(message + sizeof(struct icmphdr), about.data, about.length);
	add_packet(out, from, to, IPPROTO_ICMP, message, sizeof(struct icmphdr) + about.length);
}

void packet_unreachable(struct buffer *out, const struct syn *syn)
{
	add_error(out, ICMP_HOST_UNREACH, (struct span){ (const char *)syn->bytes, syn->length },
		  syn->to, syn->from);
}

void packet_prohibited(struct buffer *out, struct span headers, uint32_t from, uint32_t to)
{
	add_error(out, ICMP_PKT_FILTERED, headers, from, to);
}

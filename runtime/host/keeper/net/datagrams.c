#include "runtime/host/keeper/net/datagrams.h"

#include <arpa/nameser.h>
#include <linux/filter.h>
#include <linux/sock_diag.h>
#include <netinet/ip.h>
#include <netinet/udp.h>

#include "runtime/host/keeper/net/packet.h"
#include "runtime/host/keeper/net/private.h"
#include "runtime/host/keeper/net/real_names.h"
#include "runtime/host/keeper/net/recorder.h"
#include "runtime/lib/isolate/network.h"

enum { PACKETS_AT_ONCE = 4096 };

static struct address own_address(const struct net *net)
{
	return network_own_address(net->keeper->policy->fake_ip_range.first);
}

/* Put off until the first datagram, since compiling a filter would slow every start. */
static void prepare(struct net *net)
{
	struct sock_filter outbound[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct iphdr, daddr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, address_to_v4(own_address(net)), 3, 0),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, offsetof(struct iphdr, daddr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IN_LOOPBACKNET, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, UINT16_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};

	net->datagrams.is_prepared = true;
	setsockopt(net->datagrams.raw, IPPROTO_IP, IP_HDRINCL, &(int){ 1 }, sizeof(int));
	setsockopt(net->datagrams.copies, SOL_SOCKET, SO_RCVBUF, &(int){ 4 << 20 }, sizeof(int));
	if (!net->recorder) /* which wants the DNS queries too */
		setsockopt(net->datagrams.copies, SOL_SOCKET, SO_ATTACH_FILTER,
			   &(struct sock_fprog){ COUNT(outbound), outbound },
			   sizeof(struct sock_fprog));
}

static void deny(struct net *net, const struct destination *to)
{
	auto_free char *detail = xformat("UDP to %s", authority_text(&to->host, to->port).text);
	struct note note = {
		NOTE_CONNECT, NOTE_DENIED,
		.fields = { [NOTE_PROTOCOL] = "udp",
			    [NOTE_DETAIL] = detail,
			    [NOTE_FIX] = "no policy lets UDP leave; use TCP, as with dig +tcp" }
	};

	note_address(&note, to);
	recorder_note(net, &note, false);
}

static void answer(const struct net *net, struct span packet, uint32_t sender)
{
	auto_buffer struct buffer reply = { 0 };
	union socket_address to;
	socklen_t length = address_to_socket(address_from_v4(sender), 0, AF_INET, &to);

	packet_prohibited(&reply, packet, address_to_v4(own_address(net)), sender);
	sendto(net->datagrams.raw, buffer_span(&reply).data, buffer_length(&reply), 0, &to.any,
	       length);
}

static void take_packet(struct net *net, struct span packet)
{
	struct span payload = packet, ip_bytes, udp_bytes;
	struct udphdr udp;
	struct iphdr ip;

	if (packet.length < sizeof(ip))
		return;
	memcpy(&ip, packet.data, sizeof(ip));
	if (!span_take(&payload, 4U * ip.ihl, &ip_bytes) ||
	    !span_take(&payload, sizeof(udp), &udp_bytes))
		return;
	memcpy(&udp, udp_bytes.data, sizeof(udp));

	struct address address = address_from_v4(ntohl(ip.daddr));
	struct destination to = { fake_ips_host(net->fake_ips, address), ntohs(udp.dest) };
	bool is_inside = network_is_inside(net->keeper->policy->fake_ip_range.first, address);
	if (net->recorder && (!is_inside || to.port == NS_DEFAULTPORT))
		recorder_datagram(net, &to, payload);
	if (is_inside || ntohl(ip.daddr) >= INADDR_UNSPEC_GROUP) /* multicast stays on this link */
		return;
	if (to.host.literal)
		real_names_guess(net->real_names, net->keeper->rules, &to);
	if (!net->recorder || net->keeper->journal.audit.to) /* else nobody reads its journal */
		deny(net, &to);
	answer(net, span_first(packet, packet.length - payload.length), ntohl(ip.saddr));
}

/* The kernel counts the copies that found the socket's queue full. */
static void account_for_drops(struct net *net)
{
	uint32_t memory[SK_MEMINFO_VARS];
	socklen_t length = sizeof(memory);

	if (getsockopt(net->datagrams.copies, SOL_SOCKET, SO_MEMINFO, memory, &length) < 0 ||
	    memory[SK_MEMINFO_DROPS] == net->datagrams.drops)
		return;

	json_t *record =
		journal_loss("overrun", "datagrams came faster than they could be recorded");
	json_put_number(record, "count", memory[SK_MEMINFO_DROPS] - net->datagrams.drops);
	journal_append(&net->keeper->journal, JOURNAL_DENIALS, record);
	net->datagrams.drops = memory[SK_MEMINFO_DROPS];
}

void datagrams_catch_up(struct net *net)
{
	static char packet[IP_MAXPACKET];
	ssize_t got;

	for (int i = 0; i < PACKETS_AT_ONCE &&
			(got = recv(net->datagrams.copies, packet, sizeof(packet), 0)) > 0;
	     i++) {
		if (!net->datagrams.is_prepared)
			prepare(net);
		take_packet(net, (struct span){ packet, (size_t)got });
	}
	if (net->datagrams.is_prepared)
		account_for_drops(net);
}

static void on_readable(int fd, short what, void *net)
{
	datagrams_catch_up(net);
}

void datagrams_open(struct net *net, int copies, int raw)
{
	net->datagrams.copies = copies;
	net->datagrams.raw = raw;
	if (net->recorder)
		prepare(net);
	event_watch(net->keeper->loop, copies, EV_READ, on_readable, net);
}

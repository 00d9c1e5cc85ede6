#include "runtime/host/keeper/net/pending.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/host/keeper/net/packet.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/layout.h"
#include "runtime/lib/wire/protocol.h"

enum { BUCKETS = 1024, TICK_MS = 250, SLACK_MS = 1500, PENDING = -1 };

struct guest {
	uint32_t id; /* its low half is the caller's port */
	struct ends ends;
	struct syn syn; /* of length 0 until it is caught */
	int outcome;
	uint64_t arrived, heard;
	LIST_ENTRY(guest) in_bucket;
	TAILQ_ENTRY(guest) in_order;
};

struct lobby {
	struct keeper *keeper;
	struct acceptor acceptor;
	int raw;
	LIST_HEAD(bucket, guest) *buckets; /* NULL until the first guest */
	TAILQ_HEAD(, guest) guests;
	size_t count;
	uint16_t serial;
	struct event *tick;
};

static struct guest *find(const struct lobby *lobby, const struct ends *ends)
{
	struct guest *guest;

	LIST_FOREACH(guest, &lobby->buckets[ends->from_port % BUCKETS], in_bucket)
		if (ends_equal(&guest->ends, ends))
			break;
	return guest;
}

static void forget(struct lobby *lobby, struct guest *guest)
{
	LIST_REMOVE(guest, in_bucket);
	TAILQ_REMOVE(&lobby->guests, guest, in_order);
	lobby->count--;
	free(guest);
}

/* Hands egress the caller's socket, or with -1 tells it that there will be none. */
static void dismiss(struct lobby *lobby, struct guest *guest, int socket)
{
	auto_message struct message order = { .type = MSG_JOIN, .id = guest->id };

	if (socket >= 0)
		message_put_fd(&order, FD_CALLER, socket);
	egress_link_tell(lobby->keeper, &order);
	forget(lobby, guest);
}

static void answer(struct lobby *lobby, struct guest *guest)
{
	auto_buffer struct buffer packet = { 0 };
	union socket_address to;

	if (guest->outcome == PENDING || guest->syn.length == 0)
		return;
	if (guest->outcome == 0)
		packet_admit(&packet, &guest->syn);
	else if (guest->outcome == ECONNREFUSED)
		packet_reset(&packet, &guest->syn);
	else if (guest->outcome != ETIMEDOUT)
		packet_unreachable(&packet, &guest->syn);

	socklen_t length = address_to_socket(
		guest->outcome == 0 ? guest->ends.to : guest->ends.from, 0, AF_INET, &to);
	if (buffer_length(&packet) > 0)
		sendto(lobby->raw, buffer_span(&packet).data, buffer_length(&packet), 0, &to.any,
		       length);
	if (guest->outcome == 0)
		acceptor_accept(&lobby->acceptor);
	else
		forget(lobby, guest);
}

static void on_syn(int raw, short what, void *argument)
{
	struct lobby *lobby = argument;
	char packet[SYN_BYTES_MAX + 1];
	ssize_t got = recv(raw, packet, sizeof(packet), 0);
	struct syn syn;

	if (got <= 0 || !syn_parse((struct span){ packet, (size_t)got }, &syn))
		return;

	struct guest *guest = find(lobby, &(struct ends){ address_from_v4(syn.from),
							  address_from_v4(syn.to), syn.from_port });
	if (guest) {
		guest->syn = syn;
		guest->heard = clock_milliseconds();
		answer(lobby, guest);
	}
}

static void on_accepted(void *owner, int socket)
{
	struct lobby *lobby = owner;
	struct ends ends;
	struct guest *guest = ends_of_accepted(socket, &ends) ? find(lobby, &ends) : NULL;

	if (guest && guest->outcome == 0)
		dismiss(lobby, guest, socket);
	else
		close(socket);
}

/*
 * A caller that is still there repeats its SYN, at intervals no longer than it has waited already.
 */
static void on_tick(int fd, short what, void *argument)
{
	struct lobby *lobby = argument;
	uint64_t now = clock_milliseconds();

	for (struct guest *guest = TAILQ_FIRST(&lobby->guests), *next; guest; guest = next) {
		next = TAILQ_NEXT(guest, in_order);
		if (now - guest->heard > (guest->heard - guest->arrived) * 9 / 8 + SLACK_MS)
			dismiss(lobby, guest, -1);
	}
	if (lobby->count > 0)
		event_after(lobby->keeper->loop, &lobby->tick, TICK_MS, on_tick, lobby);
}

#define ATTACH(socket, steps)                            \
	setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, \
		   &(struct sock_fprog){ COUNT(steps), steps }, sizeof(struct sock_fprog))

/* Put off until it is needed: most sandboxes never make a raw connection. */
static int furnish(struct lobby *lobby)
{
	enum { TCP_FLAGS = 13, KEEP = 0xffff };
	struct sock_filter drop_held_syns[] = {
		/* sees the TCP header */
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, TCP_FLAGS),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_SYN, 0, 3),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS,
			 (uint32_t)SKF_NET_OFF + offsetof(struct iphdr, ttl)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ADMITTED_TTL, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
	};
	struct sock_filter keep_held_syns[] = {
		/* sees the IP header */
		BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0),
		BPF_STMT(BPF_LD | BPF_B | BPF_IND, TCP_FLAGS),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_SYN, 0, 5),
		BPF_STMT(BPF_LD | BPF_H | BPF_IND, offsetof(struct tcphdr, dest)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, LOBBY_PORT, 0, 3),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, offsetof(struct iphdr, ttl)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ADMITTED_TTL, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, KEEP),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sockaddr_in anywhere = { .sin_family = AF_INET };

	if (ATTACH(lobby->acceptor.listener, drop_held_syns) < 0 ||
	    ATTACH(lobby->raw, keep_held_syns) < 0 ||
	    setsockopt(lobby->raw, IPPROTO_IP, IP_HDRINCL, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(lobby->raw, (struct sockaddr *)&anywhere, sizeof(anywhere)) < 0 ||
	    listen(lobby->acceptor.listener, SOMAXCONN) < 0)
		return -1;
	lobby->buckets = xcalloc(BUCKETS, sizeof(*lobby->buckets));
	acceptor_start(&lobby->acceptor, lobby->keeper->loop);
	event_watch(lobby->keeper->loop, lobby->raw, EV_READ, on_syn, lobby);
	return 0;
}

static struct guest *add_guest(struct lobby *lobby, const struct ends *ends)
{
	struct guest *guest = xcalloc(1, sizeof(*guest)), *replaced = find(lobby, ends);
	uint64_t now = clock_milliseconds();

	if (replaced || lobby->count == WAITING_MAX)
		dismiss(lobby, replaced ? replaced : TAILQ_FIRST(&lobby->guests), -1);
	*guest = (struct guest){ (uint32_t)++lobby->serial << 16 | ends->from_port, *ends,
				 .outcome = PENDING, .arrived = now, .heard = now };
	LIST_INSERT_HEAD(&lobby->buckets[ends->from_port % BUCKETS], guest, in_bucket);
	TAILQ_INSERT_TAIL(&lobby->guests, guest, in_order);
	if (lobby->count++ == 0)
		event_after(lobby->keeper->loop, &lobby->tick, TICK_MS, on_tick, lobby);
	return guest;
}

int lobby_admit(struct keeper *keeper, int socket, const struct knock *knock)
{
	struct lobby *lobby = keeper->lobby;
	int flags = fcntl(socket, F_GETFL);
	bool blocks = !(flags & O_NONBLOCK);
	struct ends ends;

	if (!lobby->buckets && furnish(lobby) < 0)
		return errno;
	if (blocks)
		fcntl(socket, F_SETFL, flags | O_NONBLOCK);

	int result = ends_connect(keeper, socket, knock, LOBBY_PORT, &ends);
	if (blocks)
		fcntl(socket, F_SETFL, flags);
	if (result != EINPROGRESS)
		return result;

	struct guest *guest = add_guest(lobby, &ends);
	auto_message struct message order = { .type = MSG_DIAL, .id = guest->id };
	knock_put(&order, knock);
	if (!egress_link_order(keeper, &order))
		guest->outcome = EHOSTUNREACH;
	on_syn(lobby->raw, 0, lobby);
	return blocks ? EINTR : EINPROGRESS;
}

void lobby_hear_outcome(struct keeper *keeper, uint32_t id, int cause)
{
	struct lobby *lobby = keeper->lobby;
	struct guest *guest = NULL;

	if (lobby->buckets)
		LIST_FOREACH(guest, &lobby->buckets[(id & 0xffff) % BUCKETS], in_bucket)
			if (guest->id == id)
				break;
	if (guest) {
		guest->outcome = cause;
		answer(lobby, guest);
	}
}

void lobby_turn_all_away(struct keeper *keeper)
{
	for (struct guest *guest = TAILQ_FIRST(&keeper->lobby->guests), *next; guest;
	     guest = next) {
		next = TAILQ_NEXT(guest, in_order);
		guest->outcome = EHOSTUNREACH;
		answer(keeper->lobby, guest);
	}
}

void lobby_open(struct keeper *keeper, int listener, int raw)
{
	struct lobby *lobby = keeper->lobby = xcalloc(1, sizeof(*lobby));

	lobby->keeper = keeper;
	lobby->acceptor = (struct acceptor){ listener, on_accepted, lobby };
	lobby->raw = raw;
	TAILQ_INIT(&lobby->guests);
}

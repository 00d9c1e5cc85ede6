#include "runtime/host/keeper/net/pending.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/host/keeper/net/packet.h"
#include "runtime/host/keeper/net/private.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/wire/layout.h"

enum { BUCKETS = 1024, TICK_MS = 250, SLACK_MS = 1500, DIALLING = -1 };

struct waiter {
	uint32_t id; /* its low half is the caller's port */
	struct endpoints ends;
	struct syn syn; /* of length 0 until it is caught */
	int outcome;
	uint64_t arrived, heard;
	LIST_ENTRY(waiter) in_bucket;
	TAILQ_ENTRY(waiter) in_order;
};

struct pending {
	struct net *net;
	struct acceptor acceptor;
	int raw;
	LIST_HEAD(bucket, waiter) *buckets; /* NULL until the first waiter */
	TAILQ_HEAD(, waiter) waiters;
	size_t count;
	uint16_t serial;
	struct event *tick;
};

static struct waiter *find(const struct pending *pending, const struct endpoints *ends)
{
	struct waiter *waiter;

	LIST_FOREACH(waiter, &pending->buckets[ends->from_port % BUCKETS], in_bucket)
		if (endpoints_equal(&waiter->ends, ends))
			break;
	return waiter;
}

static void forget(struct pending *pending, struct waiter *waiter)
{
	LIST_REMOVE(waiter, in_bucket);
	TAILQ_REMOVE(&pending->waiters, waiter, in_order);
	pending->count--;
	free(waiter);
}

/* Hands egress the caller's socket, or with -1 tells it that there will be none. */
static void hand_over(struct pending *pending, struct waiter *waiter, int socket)
{
	auto_message struct message message = { .type = MSG_JOIN, .id = waiter->id };

	if (socket >= 0)
		message_put_fd(&message, FD_CALLER, socket);
	egress_link_send(pending->net, &message);
	forget(pending, waiter);
}

static void answer(struct pending *pending, struct waiter *waiter)
{
	auto_buffer struct buffer packet = { 0 };
	union socket_address to;

	if (waiter->outcome == DIALLING || waiter->syn.length == 0)
		return;
	if (waiter->outcome == 0)
		packet_admit(&packet, &waiter->syn);
	else if (waiter->outcome == ECONNREFUSED)
		packet_reset(&packet, &waiter->syn);
	else if (waiter->outcome != ETIMEDOUT)
		packet_unreachable(&packet, &waiter->syn);

	socklen_t length = address_to_socket(
		waiter->outcome == 0 ? waiter->ends.to : waiter->ends.from, 0, AF_INET, &to);
	if (buffer_length(&packet) > 0)
		sendto(pending->raw, buffer_span(&packet).data, buffer_length(&packet), 0, &to.any,
		       length);
	if (waiter->outcome == 0)
		acceptor_accept(&pending->acceptor);
	else
		forget(pending, waiter);
}

static void on_syn(int raw, short what, void *argument)
{
	struct pending *pending = argument;
	char packet[SYN_BYTES_MAX + 1];
	ssize_t got = recv(raw, packet, sizeof(packet), 0);
	struct syn syn;

	if (got <= 0 || !syn_parse((struct span){ packet, (size_t)got }, &syn))
		return;

	struct waiter *waiter =
		find(pending, &(struct endpoints){ address_from_v4(syn.from),
						   address_from_v4(syn.to), syn.from_port });
	if (waiter) {
		waiter->syn = syn;
		waiter->heard = clock_milliseconds();
		answer(pending, waiter);
	}
}

static void on_accepted(void *owner, int socket)
{
	struct pending *pending = owner;
	struct endpoints ends;
	struct waiter *waiter = endpoints_of_accepted(socket, &ends) ? find(pending, &ends) : NULL;

	if (waiter && waiter->outcome == 0)
		hand_over(pending, waiter, socket);
	else
		close(socket);
}

/* A caller that is still there repeats its SYN, at intervals no longer than it has waited. */
static void on_tick(int fd, short what, void *argument)
{
	struct pending *pending = argument;
	uint64_t now = clock_milliseconds();

	for (struct waiter *waiter = TAILQ_FIRST(&pending->waiters), *next; waiter; waiter = next) {
		next = TAILQ_NEXT(waiter, in_order);
		if (now - waiter->heard > (waiter->heard - waiter->arrived) * 9 / 8 + SLACK_MS)
			hand_over(pending, waiter, -1);
	}
	if (pending->count > 0)
		event_after(pending->net->keeper->loop, &pending->tick, TICK_MS, on_tick, pending);
}

#define ATTACH(socket, steps)                            \
	setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, \
		   &(struct sock_fprog){ COUNT(steps), steps }, sizeof(struct sock_fprog))

/* Put off until it is needed: most sandboxes never make a raw connection. */
static int start_listening(struct pending *pending)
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
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PENDING_PORT, 0, 3),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, offsetof(struct iphdr, ttl)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ADMITTED_TTL, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, KEEP),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sockaddr_in anywhere = { .sin_family = AF_INET };

	if (ATTACH(pending->acceptor.listener, drop_held_syns) < 0 ||
	    ATTACH(pending->raw, keep_held_syns) < 0 ||
	    setsockopt(pending->raw, IPPROTO_IP, IP_HDRINCL, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(pending->raw, (struct sockaddr *)&anywhere, sizeof(anywhere)) < 0 ||
	    listen(pending->acceptor.listener, SOMAXCONN) < 0)
		return -1;
	pending->buckets = xcalloc(BUCKETS, sizeof(*pending->buckets));
	acceptor_start(&pending->acceptor, pending->net->keeper->loop);
	event_watch(pending->net->keeper->loop, pending->raw, EV_READ, on_syn, pending);
	return 0;
}

static struct waiter *add_waiter(struct pending *pending, const struct endpoints *ends)
{
	struct waiter *waiter = xcalloc(1, sizeof(*waiter)), *replaced = find(pending, ends);
	uint64_t now = clock_milliseconds();

	if (replaced || pending->count == PENDING_MAX)
		hand_over(pending, replaced ? replaced : TAILQ_FIRST(&pending->waiters), -1);
	*waiter = (struct waiter){ (uint32_t)++pending->serial << 16 | ends->from_port, *ends,
				   .outcome = DIALLING, .arrived = now, .heard = now };
	LIST_INSERT_HEAD(&pending->buckets[ends->from_port % BUCKETS], waiter, in_bucket);
	TAILQ_INSERT_TAIL(&pending->waiters, waiter, in_order);
	if (pending->count++ == 0)
		event_after(pending->net->keeper->loop, &pending->tick, TICK_MS, on_tick, pending);
	return waiter;
}

int pending_connect(struct net *net, int socket, const struct connect_request *request)
{
	struct pending *pending = net->pending;
	int flags = fcntl(socket, F_GETFL);
	bool blocks = !(flags & O_NONBLOCK);
	struct endpoints ends;

	if (!pending->buckets && start_listening(pending) < 0)
		return errno;
	if (blocks)
		fcntl(socket, F_SETFL, flags | O_NONBLOCK);

	int result = endpoints_connect(net->keeper, socket, request, PENDING_PORT, &ends);
	if (blocks)
		fcntl(socket, F_SETFL, flags);
	if (result != EINPROGRESS)
		return result;

	struct waiter *waiter = add_waiter(pending, &ends);
	auto_message struct message message = { .type = MSG_DIAL, .id = waiter->id };
	connect_request_put(&message, request);
	if (!egress_link_start_and_send(net, &message))
		waiter->outcome = EHOSTUNREACH;
	on_syn(pending->raw, 0, pending);
	return blocks ? EINTR : EINPROGRESS;
}

void pending_hear_outcome(struct net *net, uint32_t id, int cause)
{
	struct pending *pending = net->pending;
	struct waiter *waiter = NULL;

	if (pending->buckets)
		LIST_FOREACH(waiter, &pending->buckets[(id & 0xffff) % BUCKETS], in_bucket)
			if (waiter->id == id)
				break;
	if (waiter) {
		waiter->outcome = cause;
		answer(pending, waiter);
	}
}

void pending_fail_all(struct net *net)
{
	for (struct waiter *waiter = TAILQ_FIRST(&net->pending->waiters), *next; waiter;
	     waiter = next) {
		next = TAILQ_NEXT(waiter, in_order);
		waiter->outcome = EHOSTUNREACH;
		answer(net->pending, waiter);
	}
}

void pending_open(struct net *net, int listener, int raw)
{
	struct pending *pending = net->pending = xcalloc(1, sizeof(*pending));

	*pending = (struct pending){ net, { listener, on_accepted, pending }, raw };
	TAILQ_INIT(&pending->waiters);
}

#include "runtime/host/keeper/net/recorder.h"

#include <arpa/nameser.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sock_diag.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/confined/tracer/tracer.h"
#include "runtime/host/keeper/net/broker.h"
#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/host/keeper/stand_in.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/protocol.h"

enum { PACKETS_AT_ONCE = 256 };

struct observer {
	int logs[WITNESSES];
	struct evidence own;
	struct tracer tracer;
	pid_t tracer_pid;
	int datagrams;
};

int observer_open(struct keeper *keeper, struct error *err)
{
	keeper->inspection = inspection_called(json_text(keeper->record, "inspection"));
	if (!keeper->inspection)
		return 0;

	struct observer *observer = keeper->observer = xcalloc(1, sizeof(*observer));
	for (int i = 0; i < WITNESSES; i++)
		if ((observer->logs[i] = evidence_create((enum witness)i)) < 0)
			return fail(err, errno, "cannot make room for the evidence");
	if (!evidence_map(WITNESS_KEEPER, observer->logs[WITNESS_KEEPER], &observer->own) ||
	    !evidence_map(WITNESS_TRACER, observer->logs[WITNESS_TRACER],
			  &observer->tracer.tracees.evidence) ||
	    namespaces_open(keeper->init_pid, &observer->tracer.namespaces) < 0)
		return fail(err, errno, "cannot prepare the tracer");
	return 0;
}

/* All that is not for the sandbox itself goes nowhere, but it shows what the sender meant. */
static void record_datagram(const struct keeper *keeper, struct span packet)
{
	struct span ip_bytes, udp_bytes;
	struct udphdr udp;
	struct iphdr ip;

	if (packet.length < sizeof(ip))
		return;
	memcpy(&ip, packet.data, sizeof(ip));
	if (!span_take(&packet, 4U * ip.ihl, &ip_bytes) ||
	    !span_take(&packet, sizeof(udp), &udp_bytes))
		return;
	memcpy(&udp, udp_bytes.data, sizeof(udp));

	struct address to = address_from_v4(ntohl(ip.daddr));
	struct host host = stand_ins_host(keeper->stand_ins, to);
	if (ntohs(udp.dest) == NS_DEFAULTPORT || !broker_is_inside(keeper, to))
		EVIDENCE_ADD(&keeper->observer->own,
			     ((struct deed){ .type = DEED_DATAGRAM, .number = ntohs(udp.dest) }),
			     span_of(host.text), packet);
}

static void on_datagrams(int socket, short what, void *keeper)
{
	static char packet[IP_MAXPACKET];
	ssize_t got;

	for (int i = 0; i < PACKETS_AT_ONCE && (got = recv(socket, packet, sizeof(packet), 0)) > 0;
	     i++)
		record_datagram(keeper, (struct span){ packet, (size_t)got });
}

static void on_passed_call(int pipe, short what, void *argument)
{
	struct keeper *keeper = argument;
	struct passed_call passed;

	if (read(pipe, &passed, sizeof(passed)) == sizeof(passed))
		broker_serve(keeper, keeper->observer->tracer.listener, &passed.call,
			     passed.process);
	else
		keeper_stop(keeper, "its tracer has died");
}

void observer_start(struct keeper *keeper, int listener, int datagrams)
{
	struct observer *observer = keeper->observer;
	struct tracer *tracer = &observer->tracer;
	int calls[2];

	broker_prepare(listener);
	tracer->listener = listener;
	tracer->identity = keeper->identity;
	tracer->tracees.init = keeper->init_pid;
	observer->datagrams = datagrams;
	observer->tracer_pid = pipe2(calls, O_CLOEXEC) < 0 ? -1 : fork();
	if (observer->tracer_pid < 0) {
		keeper_stop(keeper, "its tracer could not be started");
		return;
	}
	tracer->keeper = calls[1];
	if (observer->tracer_pid == 0)
		tracer_main(tracer);
	close(calls[1]);
	setsockopt(datagrams, SOL_SOCKET, SO_RCVBUF, &(int){ 4 << 20 }, sizeof(int));
	event_watch(keeper->loop, calls[0], EV_READ, on_passed_call, keeper);
	event_watch(keeper->loop, datagrams, EV_READ, on_datagrams, keeper);
}

void observer_close(struct keeper *keeper)
{
	if (keeper->observer && keeper->observer->tracer_pid > 0) {
		kill(keeper->observer->tracer_pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(keeper->observer->tracer_pid, NULL, 0));
	}
}

void observer_saw_connect(const struct keeper *keeper, const struct knock *knock, int error)
{
	struct deed deed = { .type = DEED_CONNECT,
			     .process = knock->to.process,
			     .number = knock->to.port,
			     .error = error == EINPROGRESS || error == EINTR ? 0 : (uint8_t)error };

	if (!keeper->observer)
		return;
	on_datagrams(keeper->observer->datagrams, 0,
		     (void *)keeper); /* its name was asked for first */
	EVIDENCE_ADD(&keeper->observer->own, deed, span_of(knock->to.host.text));
}

void observer_saw_note(const struct keeper *keeper, const struct note *note)
{
	const char *detail = note->fields[NOTE_DETAIL];
	struct deed deed = { .type = DEED_TROUBLE,
			     .number = note->port,
			     .error = note->verdict == NOTE_DENIED ? EACCES : 0 };

	if (keeper->observer && note->kind != NOTE_DNS && detail && *detail)
		EVIDENCE_ADD(&keeper->observer->own, deed, span_of(note->fields[NOTE_HOST]),
			     span_of(detail));
}

int observer_share(const struct keeper *keeper, enum witness witness)
{
	return fcntl(keeper->observer->logs[witness], F_DUPFD_CLOEXEC, 0);
}

void observer_lose(const struct keeper *keeper)
{
	if (keeper->observer)
		keeper->observer->own.log->lost++;
}

void observer_hand_over(struct keeper *keeper)
{
	struct observer *observer = keeper->observer;
	uint32_t memory[SK_MEMINFO_VARS] = { 0 };
	socklen_t length = sizeof(memory);
	struct client *client;

	LIST_FOREACH(client, &keeper->clients, link) {
		struct message reply = { .type = MSG_EVIDENCE };

		if (!client->awaits_evidence)
			continue;
		while (recv(observer->datagrams, NULL, 0, MSG_PEEK) == 0)
			on_datagrams(observer->datagrams, 0, keeper);
		getsockopt(observer->datagrams, SOL_SOCKET, SO_MEMINFO, memory, &length);
		observer->own.log->lost += memory[SK_MEMINFO_DROPS];
		for (int i = 0; i < WITNESSES; i++)
			message_put_fd(&reply, FD_TRACER_LOG + i,
				       observer_share(keeper, (enum witness)i));
		client->awaits_evidence = false;
		channel_send(client->channel, &reply);
	}
}

int observer_handle_evidence(struct client *client, struct message *request, struct error *err)
{
	if (!client->keeper->observer)
		return fail(err, 0, "'%s' is not being inspected", client->keeper->sandbox.name);
	client->awaits_evidence = true;
	if (!egress_link_tell(client->keeper, &(struct message){ .type = MSG_EVIDENCE }))
		observer_hand_over(client->keeper);
	return 0;
}

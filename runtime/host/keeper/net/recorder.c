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
#include "runtime/host/keeper/net/private.h"
#include "runtime/lib/isolate/network.h"

enum { PACKETS_AT_ONCE = 256 };

struct recorder {
	int logs[EVIDENCE_SOURCES];
	struct evidence own;
	struct tracer tracer;
	pid_t tracer_pid;
	int datagrams;
};

int recorder_open(struct net *net, struct error *err)
{
	if (!net->keeper->inspection)
		return 0;

	struct recorder *recorder = net->recorder = xcalloc(1, sizeof(*recorder));
	for (int i = 0; i < EVIDENCE_SOURCES; i++)
		if ((recorder->logs[i] = evidence_create((enum evidence_source)i)) < 0)
			return fail(err, errno, "cannot make room for the evidence");
	if (!evidence_map(EVIDENCE_KEEPER, recorder->logs[EVIDENCE_KEEPER], &recorder->own) ||
	    !evidence_map(EVIDENCE_TRACER, recorder->logs[EVIDENCE_TRACER],
			  &recorder->tracer.tracees.evidence) ||
	    namespaces_open(net->keeper->init_pid, &recorder->tracer.namespaces) < 0)
		return fail(err, errno, "cannot prepare the tracer");
	return 0;
}

/* A datagram for the outside goes nowhere, but it shows what the sender meant to do. */
static void record_datagram(const struct net *net, struct span packet)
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
	struct host host = fake_ips_host(net->fake_ips, to);
	if (ntohs(udp.dest) == NS_DEFAULTPORT ||
	    !network_is_inside(net->keeper->policy->fake_ip_range.first, to))
		EVIDENCE_ADD(
			&net->recorder->own,
			((struct trace_event){ .type = TRACE_DATAGRAM, .number = ntohs(udp.dest) }),
			span_of(host.text), packet);
}

static void on_datagrams(int socket, short what, void *net)
{
	static char packet[IP_MAXPACKET];
	ssize_t got;

	for (int i = 0; i < PACKETS_AT_ONCE && (got = recv(socket, packet, sizeof(packet), 0)) > 0;
	     i++)
		record_datagram(net, (struct span){ packet, (size_t)got });
}

int recorder_start(struct net *net, int datagrams, int *ret_calls)
{
	struct recorder *recorder = net->recorder;
	struct tracer *tracer = &recorder->tracer;
	int calls[2];

	tracer->listener = net->seccomp;
	tracer->identity = net->keeper->identity;
	tracer->tracees.init = net->keeper->init_pid;
	recorder->datagrams = datagrams;
	recorder->tracer_pid = pipe2(calls, O_CLOEXEC) < 0 ? -1 : fork();
	if (recorder->tracer_pid < 0)
		return -1;
	tracer->keeper = calls[1];
	if (recorder->tracer_pid == 0)
		tracer_main(tracer);
	close(calls[1]);
	setsockopt(datagrams, SOL_SOCKET, SO_RCVBUF, &(int){ 4 << 20 }, sizeof(int));
	event_watch(net->keeper->loop, datagrams, EV_READ, on_datagrams, net);
	*ret_calls = calls[0];
	return 0;
}

void recorder_close(struct net *net)
{
	if (net->recorder && net->recorder->tracer_pid > 0) {
		kill(net->recorder->tracer_pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(net->recorder->tracer_pid, NULL, 0));
	}
}

void recorder_connect(struct net *net, const struct connect_request *request, int error)
{
	struct trace_event event = { .type = TRACE_CONNECT,
				     .process = request->to.process,
				     .number = request->to.port,
				     .error = error == EINPROGRESS || error == EINTR ?
						      0 :
						      (uint8_t)error };

	if (!net->recorder)
		return;
	on_datagrams(net->recorder->datagrams, 0, net); /* its DNS query came first */
	EVIDENCE_ADD(&net->recorder->own, event, span_of(request->to.host.text));
}

void recorder_note(struct net *net, uint32_t command, const struct note *note, bool more)
{
	struct journal *journal = &net->keeper->journals[JOURNAL_NETWORK];
	const char *detail = note->fields[NOTE_DETAIL], *fix = note->fields[NOTE_FIX];
	struct trace_event event = { .type = TRACE_REFUSAL,
				     .number = note->port,
				     .error = note->verdict == NOTE_DENIED ? EACCES : 0 };

	if (net->recorder && note->kind != NOTE_DNS && detail && *detail)
		EVIDENCE_ADD(&net->recorder->own, event, span_of(note->fields[NOTE_HOST]),
			     span_of(detail));
	if ((note->verdict == NOTE_DENIED && note->kind != NOTE_DNS) || (fix && *fix))
		net->callbacks->denied(net->owner, command, note);
	note_write(&journal->unwritten, note);
	if (!more)
		journal_flush(journal);
}

int recorder_share(const struct net *net, enum evidence_source source)
{
	return fcntl(net->recorder->logs[source], F_DUPFD_CLOEXEC, 0);
}

void recorder_count_loss(struct net *net)
{
	if (net->recorder)
		net->recorder->own.log->lost++;
}

void recorder_put_logs(struct net *net, struct message *reply)
{
	struct recorder *recorder = net->recorder;
	uint32_t memory[SK_MEMINFO_VARS] = { 0 };
	socklen_t length = sizeof(memory);

	while (recv(recorder->datagrams, NULL, 0, MSG_PEEK) == 0)
		on_datagrams(recorder->datagrams, 0, net);
	getsockopt(recorder->datagrams, SOL_SOCKET, SO_MEMINFO, memory, &length);
	recorder->own.log->lost += memory[SK_MEMINFO_DROPS];
	for (int i = 0; i < EVIDENCE_SOURCES; i++)
		message_put_fd(reply, FD_TRACER_LOG + i,
			       recorder_share(net, (enum evidence_source)i));
}

#include "runtime/host/keeper/net/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/confined/tracer/tracer.h"
#include "runtime/host/keeper/net/private.h"
#include "runtime/host/keeper/net/sweeps.h"

struct recorder {
	int logs[EVIDENCE_SOURCES];
	struct evidence own;
	struct tracer tracer;
	pid_t tracer_pid;
	bool is_handed_over; /* the logs are shared, so the judge still sees what changes in them */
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
void recorder_datagram(struct net *net, const struct destination *to, struct span payload)
{
	EVIDENCE_ADD(&net->recorder->own,
		     ((struct trace_event){ .type = TRACE_DATAGRAM, .number = to->port }),
		     span_of(to->host.text), payload);
}

int recorder_start(struct net *net, int *ret_calls)
{
	struct recorder *recorder = net->recorder;
	struct tracer *tracer = &recorder->tracer;
	int calls[2];

	tracer->listener = net->seccomp;
	tracer->identity = net->keeper->identity;
	tracer->tracees.init = net->keeper->init_pid;
	recorder->tracer_pid = pipe2(calls, O_CLOEXEC) < 0 ? -1 : fork();
	if (recorder->tracer_pid < 0)
		return -1;
	tracer->keeper = calls[1];
	if (recorder->tracer_pid == 0)
		tracer_main(tracer);
	close(calls[1]);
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
	EVIDENCE_ADD(&net->recorder->own, event, span_of(request->to.host.text));
}

static void add_to_journal(struct journal *journal, const struct note *note)
{
	auto_buffer struct buffer line = { 0 }, captured = { 0 };
	json_auto_t *parts = note_parts(note);

	note_write(&line, note);
	if (parts)
		json_write(&captured, parts, JSON_COMPACT);
	journal_add(journal, note->verdict == NOTE_ALLOWED ? JOURNAL_NETWORK : JOURNAL_DENIALS,
		    buffer_span(&line), buffer_span(&captured));
}

void recorder_note(struct net *net, const struct note *note, bool more)
{
	struct journal *journal = &net->keeper->journal;
	const char *detail = note->fields[NOTE_DETAIL], *fix = note->fields[NOTE_FIX],
		   *protocol = note->fields[NOTE_PROTOCOL];
	struct trace_event event = { .type = TRACE_REFUSAL,
				     .number = note->port,
				     .error = note->verdict == NOTE_DENIED ? EACCES : 0 };
	bool is_datagram = note->kind == NOTE_DNS || (protocol && strcmp(protocol, "udp") == 0);

	if (net->recorder && !is_datagram && note->kind != NOTE_CLOSED && detail && *detail)
		EVIDENCE_ADD(&net->recorder->own, event, span_of(note->fields[NOTE_HOST]),
			     span_of(detail));
	if ((note->verdict == NOTE_DENIED && note->kind != NOTE_DNS) || (fix && *fix))
		net->callbacks->denied(net->owner, note);
	if (!sweeps_fold(net->sweeps, note))
		add_to_journal(journal, note);
	if (!more)
		journal_flush(journal);
}

int recorder_share(const struct net *net, enum evidence_source source)
{
	return fcntl(net->recorder->logs[source], F_DUPFD_CLOEXEC, 0);
}

void recorder_count_loss(struct net *net)
{
	if (net->recorder && !net->recorder->is_handed_over)
		net->recorder->own.log->lost++;
}

void recorder_put_logs(struct net *net, struct message *reply)
{
	struct recorder *recorder = net->recorder;

	recorder->is_handed_over = true;
	recorder->own.log->lost += net->datagrams.drops;
	for (int i = 0; i < EVIDENCE_SOURCES; i++)
		message_put_fd(reply, fd_name_after(FD_TRACER_LOG, i),
			       recorder_share(net, (enum evidence_source)i));
}

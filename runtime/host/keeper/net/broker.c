#include "runtime/host/keeper/net/broker.h"

#include <arpa/nameser.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "policy/explain.h"
#include "runtime/confined/tracer/tracer.h"
#include "runtime/guest/init/sweep.h"
#include "runtime/host/keeper/net/datagrams.h"
#include "runtime/host/keeper/net/intercept.h"
#include "runtime/host/keeper/net/pending.h"
#include "runtime/host/keeper/net/private.h"
#include "runtime/host/keeper/net/real_names.h"
#include "runtime/host/keeper/net/receiver.h"
#include "runtime/host/keeper/net/recorder.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/isolate/caller.h"
#include "runtime/lib/isolate/network.h"
#include "runtime/lib/wire/layout.h"

#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS /* Linux 6.6 */
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

enum { CONTINUE = -1 }; /* beside 0 and errno values: let the kernel make the call */
enum { BLOCKED_MS_MAX = 50 };

/* A repeated connect(), after EINTR or to collect a result, finds its socket no longer closed. */
static bool is_fresh_tcp_socket(int socket, int family)
{
	struct tcp_info info;
	socklen_t info_length = sizeof(info), length = sizeof(int);
	int domain;

	return getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &domain, &length) == 0 &&
	       domain == family &&
	       getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &info_length) == 0 &&
	       info.tcpi_state == TCP_CLOSE;
}

static int refuse(struct net *net, const struct connect_request *request,
		  const struct ruling *ruling)
{
	const struct destination *to = &request->to;
	const char *sandbox = keeper_lasting_name(net->keeper);
	bool for_address = ruling->decision != DECISION_DENY;
	auto_free char *detail = for_address ? explain_address(to, to->host.address, false) :
					       explain_tcp(ruling, to);
	auto_free char *fix = for_address ?
				      explain_address_fix(ruling, to, to->host.address, sandbox) :
				      explain_tcp_fix(ruling, to, sandbox);
	struct note note = {
		NOTE_CONNECT, NOTE_DENIED, .command = request->command,
		.fields = { [NOTE_RULE] = ruling->origin, [NOTE_DETAIL] = detail, [NOTE_FIX] = fix }
	};

	note_address(&note, to);
	recorder_note(net, &note, false);
	return EACCES;
}

/* egress decides again, and knows more; what can be refused here is refused at once. */
static int route(struct net *net, int socket, struct connect_request *request)
{
	const struct host *host = &request->to.host;
	enum route route = policy_route(net->keeper->rules, &request->to);

	if (route == ROUTE_INSPECT || route == ROUTE_EXPLAIN ||
	    net->keeper->inspection == INSPECT_HONEYPOT)
		return intercept_connect(net, socket, request);

	struct ruling ruling = policy_decide_tcp(net->keeper->rules, &request->to);
	if (route == ROUTE_REFUSE ||
	    (host->literal && ruling.section->addresses.count == 0 &&
	     !policy_admits_address(ruling.section, host, host->address, false)))
		return refuse(net, request, &ruling);
	return pending_connect(net, socket, request);
}

static int broker_outbound(struct net *net, const struct seccomp_notif *call,
			   struct connect_request *request)
{
	pid_t thread = (pid_t)call->pid;
	auto_fd int socket = caller_copy_fd(thread, (int)call->data.args[0]);

	if (socket < 0)
		return errno == EMFILE || errno == ENFILE ? ENOBUFS : CONTINUE;
	if (!is_fresh_tcp_socket(socket, request->family))
		return CONTINUE;
	request->to.host = fake_ips_host(net->fake_ips, request->address);
	request->command = sweep_command_of(thread);
	caller_programs(thread, net->keeper->init_pid, policy_has_binary_rules(net->keeper->rules),
			&request->to.programs);

	if (request->to.host.literal)
		real_names_guess(net->real_names, net->keeper->rules, &request->to);

	/* If the thread has died, its id may have been another's when it was used above. */
	if (ioctl(net->seccomp, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0)
		return ESRCH;

	if (net->recorder) /* its DNS query came first */
		datagrams_catch_up(net);

	int result = net->keeper->journal.audit.failure ? EACCES : route(net, socket, request);
	recorder_connect(net, request, result);
	return result == EINTR ? CONTINUE : result; /* the caller can do its own waiting */
}

static void interrupt_every(uint64_t milliseconds)
{
	struct timeval interval = clock_interval(milliseconds);

	setitimer(ITIMER_REAL, &(struct itimerval){ interval, interval }, NULL);
}

static void answer(const struct net *net, const struct seccomp_notif *call, int result)
{
	struct seccomp_notif_resp answer = {
		.id = call->id,
		.error = result == CONTINUE ? 0 : -result,
		.flags = result == CONTINUE ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0,
	};

	TEMP_FAILURE_RETRY(ioctl(net->seccomp, SECCOMP_IOCTL_NOTIF_SEND, &answer));
}

/* Fills in where the connect() leads, and answers it unless that is outside. It changes no state.
 */
static bool answer_if_inside(const struct net *net, const struct seccomp_notif *call,
			     struct connect_request *request)
{
	union socket_address wanted;
	bool is_ip = caller_read_address((pid_t)call->pid, call->data.args[1], call->data.args[2],
					 &wanted) &&
		     address_from_socket(&wanted, &request->address, &request->to.port);

	request->family = wanted.any.sa_family;
	if (is_ip && !network_is_inside(net->keeper->policy->fake_ip_range.first, request->address))
		return false;
	answer(net, call,
	       is_ip && (request->to.port == INTERCEPT_PORT || request->to.port == PENDING_PORT) ?
		       ECONNREFUSED :
		       CONTINUE);
	return true;
}

static bool answer_in_thread(void *net, const struct seccomp_notif *call)
{
	return call->data.nr == SYS_connect &&
	       answer_if_inside(net, call, &(struct connect_request){ 0 });
}

/* Returns whether it was for a service inside, other than the resolver. */
static bool serve(struct net *net, const struct seccomp_notif *call, uint32_t process)
{
	struct connect_request request = { .to.process = process };

	if (call->data.nr != SYS_connect) {
		net->callbacks->refused(net->owner, sweep_command_of((pid_t)call->pid),
					call->data.nr);
		answer(net, call, EPERM);
		return false;
	}
	if (answer_if_inside(net, call, &request))
		return request.to.port != 0 && request.to.port != NAMESERVER_PORT;

	/* The caller controls whether its socket blocks, in connect() and in close(). */
	interrupt_every(BLOCKED_MS_MAX);
	int result = broker_outbound(net, call, &request);
	interrupt_every(0);
	strings_free(&request.to.programs);
	answer(net, call, result);
	return false;
}

static void on_alarm(int signal)
{
}

static void on_passed_call(int pipe, short what, void *argument)
{
	struct net *net = argument;
	struct passed_call passed;

	if (read(pipe, &passed, sizeof(passed)) == sizeof(passed))
		serve(net, &passed.call, passed.process);
	else
		keeper_stop(net->keeper, "its tracer has died");
}

static void on_call(int listener, short what, void *argument)
{
	struct pollfd waiting = { .fd = listener, .events = POLLIN };
	struct seccomp_notif call = { 0 };
	struct net *net = argument;

	/* Receiving can block if the event was the listener hanging up. */
	if (poll(&waiting, 1, 0) <= 0 || !(waiting.revents & POLLIN) ||
	    ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0 || !serve(net, &call, 0))
		return;

	int calls = receiver_start(listener, answer_in_thread, net);
	if (calls >= 0) {
		event_drop(&net->broker);
		net->broker = event_watch(net->keeper->loop, calls, EV_READ, on_passed_call, net);
	}
}

void broker_open(struct net *net, struct message *ready)
{
	struct keeper *keeper = net->keeper;
	int listener = net->seccomp = message_take_fd(ready, FD_SECCOMP), calls;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
	if (!keeper->inspection)
		net->broker = event_watch(keeper->loop, listener, EV_READ, on_call, net);
	else if (recorder_start(net, &calls) == 0)
		event_watch(keeper->loop, calls, EV_READ, on_passed_call, net);
	else
		keeper_stop(keeper, "its tracer could not be started");
}

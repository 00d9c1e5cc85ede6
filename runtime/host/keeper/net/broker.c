#include "runtime/host/keeper/net/broker.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "policy/explain.h"
#include "runtime/guest/init/sweep.h"
#include "runtime/host/keeper/net/intercept.h"
#include "runtime/host/keeper/net/pending.h"
#include "runtime/host/keeper/net/recorder.h"
#include "runtime/host/keeper/stand_in.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/isolate/caller.h"
#include "runtime/lib/isolate/network.h"
#include "runtime/lib/wire/layout.h"

#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

enum { CONTINUE = -1 }; /* beside 0 and errno values: let the kernel make the call */
enum { PATIENCE_MS = 50 };

bool broker_is_inside(const struct keeper *keeper, struct address address)
{
	return address_classify(address) == ADDRESS_LOOPBACK || address_is_unspecified(address) ||
	       address_equal(address, network_own_address(keeper->policy->stand_ins.first));
}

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

static int refuse(struct keeper *keeper, const struct knock *knock, const struct ruling *ruling)
{
	const struct destination *to = &knock->to;
	const char *sandbox = keeper_lasting_name(keeper);
	bool for_address = ruling->decision != DECISION_DENY;
	auto_free char *detail = for_address ? explain_address(to, to->host.address, false) :
					       explain_tcp(ruling, to);
	auto_free char *fix = for_address ?
				      explain_address_fix(ruling, to, to->host.address, sandbox) :
				      explain_tcp_fix(ruling, to, sandbox);
	struct note note = {
		NOTE_CONNECT, NOTE_DENIED,
		.fields = { [NOTE_RULE] = ruling->origin, [NOTE_DETAIL] = detail, [NOTE_FIX] = fix }
	};

	note_address(&note, to);
	keeper_note(keeper, knock->command, &note, false);
	return EACCES;
}

/* egress decides again, and knows more; what can be refused here is refused at once. */
static int route(struct keeper *keeper, int socket, struct knock *knock)
{
	const struct host *host = &knock->to.host;
	enum route route = policy_route(keeper->rules, &knock->to);

	if (route == ROUTE_INSPECT || route == ROUTE_EXPLAIN ||
	    keeper->inspection == INSPECT_HONEYPOT)
		return door_admit(keeper, socket, knock);

	struct ruling ruling = policy_decide_tcp(keeper->rules, &knock->to);
	if (route == ROUTE_REFUSE ||
	    (host->literal && ruling.section->addresses.count == 0 &&
	     !policy_admits_address(ruling.section, host, host->address, false)))
		return refuse(keeper, knock, &ruling);
	return lobby_admit(keeper, socket, knock);
}

static int broker_outbound(struct keeper *keeper, int listener, const struct seccomp_notif *call,
			   struct knock *knock)
{
	pid_t thread = (pid_t)call->pid;
	auto_fd int socket = caller_copy_fd(thread, (int)call->data.args[0]);

	if (socket < 0)
		return errno == EMFILE || errno == ENFILE ? ENOBUFS : CONTINUE;
	if (!is_fresh_tcp_socket(socket, knock->family))
		return CONTINUE;
	knock->to.host = stand_ins_host(keeper->stand_ins, knock->address);
	knock->command = sweep_command_of(thread);
	caller_programs(thread, keeper->init_pid, policy_has_binary_rules(keeper->rules),
			&knock->to.programs);

	/*
	 * Had the thread died meanwhile, its id might have been another's by the time it was used.
	 */
	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0)
		return ESRCH;

	int result = route(keeper, socket, knock);
	observer_saw_connect(keeper, knock, result);
	return result == EINTR ? CONTINUE : result; /* the caller can do its own waiting */
}

static void interrupt_every(uint64_t milliseconds)
{
	struct timeval interval = clock_interval(milliseconds);

	setitimer(ITIMER_REAL, &(struct itimerval){ interval, interval }, NULL);
}

static int broker(struct keeper *keeper, int listener, const struct seccomp_notif *call,
		  uint32_t process)
{
	union socket_address wanted;
	struct knock knock = { .to.process = process };

	if (!caller_read_address((pid_t)call->pid, call->data.args[1], call->data.args[2],
				 &wanted) ||
	    !address_from_socket(&wanted, &knock.address, &knock.to.port))
		return CONTINUE;
	if (broker_is_inside(keeper, knock.address))
		return knock.to.port == DOOR_PORT || knock.to.port == LOBBY_PORT ? ECONNREFUSED :
										   CONTINUE;
	knock.family = wanted.any.sa_family;

	/* The caller controls whether its socket blocks, in connect() and in close(). */
	interrupt_every(PATIENCE_MS);
	int result = broker_outbound(keeper, listener, call, &knock);
	interrupt_every(0);
	strings_free(&knock.to.programs);
	return result;
}

void broker_serve(struct keeper *keeper, int listener, const struct seccomp_notif *call,
		  uint32_t process)
{
	int result = broker(keeper, listener, call, process);
	struct seccomp_notif_resp answer = {
		.id = call->id,
		.error = result == CONTINUE ? 0 : -result,
		.flags = result == CONTINUE ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0,
	};

	TEMP_FAILURE_RETRY(ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer));
}

static void on_call(int listener, short what, void *keeper)
{
	struct pollfd waiting = { .fd = listener, .events = POLLIN };
	struct seccomp_notif call = { 0 };

	/* Receiving can block if the event was the listener hanging up. */
	if (poll(&waiting, 1, 0) > 0 && (waiting.revents & POLLIN) &&
	    ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0)
		broker_serve(keeper, listener, &call, 0);
}

static void on_alarm(int signal)
{
}

void broker_prepare(int listener)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS,
	      SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP); /* 6.6 */
}

void broker_open(struct keeper *keeper, int listener)
{
	broker_prepare(listener);
	keeper->broker = event_watch(keeper->loop, listener, EV_READ, on_call, keeper);
}

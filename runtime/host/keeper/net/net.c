#include "runtime/host/keeper/net/net.h"

#include <limits.h>

#include "runtime/host/keeper/limits/pause.h"
#include "runtime/host/keeper/net/approvals.h"
#include "runtime/host/keeper/net/broker.h"
#include "runtime/host/keeper/net/datagrams.h"
#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/host/keeper/net/intercept.h"
#include "runtime/host/keeper/net/pending.h"
#include "runtime/host/keeper/net/private.h"
#include "runtime/host/keeper/net/recorder.h"
#include "runtime/host/keeper/net/sweeps.h"
#include "runtime/lib/base/fd.h"

enum { AUDIT_RETRY_MS = 500 };

struct net *net_new(struct keeper *keeper, struct limiter *limiter,
		    const struct net_callbacks *callbacks, void *owner)
{
	struct net *net = xcalloc(1, sizeof(*net));

	*net = (struct net){ keeper, limiter, callbacks, owner,
			     .vaults = { [0 ... VAULTS - 1] = -1 } };
	net->sweeps = sweeps_new(keeper);
	STAILQ_INIT(&net->incoming);
	return net;
}

void net_take_vaults(struct net *net, struct message *message, uint64_t which)
{
	if (which & 1U << VAULT_SECRETS) {
		strings_free(&net->keeper->secrets);
		message_get_list(message, &net->keeper->secrets);
	}
	for (int i = 0; i < VAULTS; i++) {
		if (which & 1U << i) {
			close_fd(&net->vaults[i]);
			net->vaults[i] =
				message_take_optional_fd(message, fd_name_after(FD_SECRETS, i));
		}
	}
}

static void on_egress_message(struct net *net, struct message *message)
{
	if (message->type == MSG_DIALLED)
		pending_hear_outcome(net, message->id, (int)message_get_number(message, 4095));
	else if (message->type == MSG_ASK || message->type == MSG_WITHDRAW)
		approvals_hear_egress(net, message);
	else if (message->type == MSG_EVIDENCE)
		net->callbacks->evidence_ready(net->owner);
}

static void on_egress_died(struct net *net)
{
	net->callbacks->policy_in_force(net->owner, UINT_MAX);
	approvals_forget_all(net);
	pending_fail_all(net);
	recorder_count_loss(net);
	net->callbacks->evidence_ready(net->owner);
}

/* Traffic stops with egress, and none is started until the audit has taken all that waits. */
static void retry_audit(int fd, short what, void *argument)
{
	struct net *net = argument;

	egress_link_finish(net);
	if (audit_flush(&net->keeper->journal.audit) < 0) {
		event_after(net->keeper->loop, &net->audit_retry, AUDIT_RETRY_MS, retry_audit, net);
		return;
	}
	event_drop(&net->audit_retry);
	keeper_log_provoked(net->keeper, "audit", "it can be written again, so traffic passes");
	egress_link_follow_pause(net);
}

static void on_audit_failed(void *argument)
{
	struct net *net = argument;

	if (!net->audit_retry)
		event_after(net->keeper->loop, &net->audit_retry, 0, retry_audit, net);
}

void net_open(struct net *net, struct message *ready)
{
	static const struct egress_callbacks callbacks = { on_egress_message, on_egress_died };
	int pending = message_take_fd(ready, FD_PENDING), raw = message_take_fd(ready, FD_RAW);

	net->fake_ips = fake_ips_new(&net->keeper->policy->fake_ip_range);
	net->real_names = must(json_object());
	intercept_open(net, message_take_fd(ready, FD_INTERCEPT));
	pending_open(net, pending, raw);
	datagrams_open(net, message_take_fd(ready, FD_DATAGRAMS), raw);
	net->keeper->journal.audit_failed = on_audit_failed;
	net->keeper->journal.owner = net;
	egress_link_open(net, message_take_fd(ready, FD_DNS), &callbacks);
	if (net->keeper->brokers || net->keeper->inspection)
		broker_open(net, ready);
}

void net_follow_pause(struct net *net)
{
	egress_link_follow_pause(net);
	if (net->broker && pause_is_on(net->limiter))
		event_del(net->broker);
	else if (net->broker)
		event_add(net->broker, NULL);
}

int net_gather_evidence(struct net *net, struct error *err)
{
	if (!net->recorder)
		return fail(err, ERR_INVALID, "'%s' is not being inspected",
			    net->keeper->sandbox.name);
	datagrams_catch_up(net);
	if (!egress_link_send(net, &(struct message){ .type = MSG_EVIDENCE }))
		net->callbacks->evidence_ready(net->owner);
	return 0;
}

void net_catch_up(struct net *net, uint32_t command)
{
	egress_link_catch_up(net);
	datagrams_catch_up(net);
	sweeps_flush(net->sweeps, command);
}

/* A throwaway's journal goes with it. */
void net_finish(struct net *net)
{
	if (net->keeper->sandbox.throwaway && !net->keeper->journal.audit.to)
		return;
	egress_link_finish(net);
	net_catch_up(net, 0);
}

void net_close(struct net *net)
{
	recorder_close(net);
	egress_link_close(net);
}

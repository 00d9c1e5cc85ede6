#include "runtime/host/keeper/net/net.h"

#include <limits.h>

#include "runtime/host/keeper/limits/pause.h"
#include "runtime/host/keeper/net/approvals.h"
#include "runtime/host/keeper/net/broker.h"
#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/host/keeper/net/intercept.h"
#include "runtime/host/keeper/net/pending.h"
#include "runtime/host/keeper/net/private.h"
#include "runtime/host/keeper/net/recorder.h"
#include "runtime/lib/base/fd.h"

struct net *net_new(struct keeper *keeper, struct limiter *limiter,
		    const struct net_callbacks *callbacks, void *owner)
{
	struct net *net = xcalloc(1, sizeof(*net));

	*net = (struct net){ keeper, limiter, callbacks, owner,
			     .vaults = { [0 ... VAULTS - 1] = -1 } };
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
			net->vaults[i] = message_take_optional_fd(message, FD_SECRETS + i);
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

void net_open(struct net *net, struct message *ready)
{
	static const struct egress_callbacks callbacks = { on_egress_message, on_egress_died };
	int pending = message_take_fd(ready, FD_PENDING);

	net->fake_ips = fake_ips_new(&net->keeper->policy->fake_ip_range);
	net->real_names = must(json_object());
	intercept_open(net, message_take_fd(ready, FD_INTERCEPT));
	pending_open(net, pending, message_take_fd(ready, FD_RAW));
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
	if (!egress_link_send(net, &(struct message){ .type = MSG_EVIDENCE }))
		net->callbacks->evidence_ready(net->owner);
	return 0;
}

void net_close(struct net *net)
{
	recorder_close(net);
	egress_link_close(net);
}

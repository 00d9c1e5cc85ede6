/* cordon-egress: started by a keeper at its sandbox's first use of the network. */
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#include "runtime/confined/egress/confine.h"
#include "runtime/confined/egress/connection.h"
#include "runtime/confined/egress/dns.h"
#include "runtime/confined/egress/resolver.h"
#include "runtime/confined/egress/recorder.h"
#include "runtime/confined/egress/tls.h"
#include "runtime/confined/egress/tunnel.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/channel.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/protocol.h"
#include "runtime/lib/wire/shared_memory.h"
#include "runtime/lib/wire/vault.h"

static _Noreturn void give_up(const struct egress *egress, const struct error *err)
{
	message_send_error(egress->reports, err);
	_exit(1);
}

static void take_policy(struct egress *egress, struct message *order)
{
	struct span text = message_get_span(order);
	json_auto_t *document = json_loadb(text.data, text.length, 0, NULL);
	auto_policy struct policy *old = take_pointer(&egress->policy);
	struct error err;

	if (policy_from_stored(document, &egress->policy, &err) < 0)
		give_up(egress, &err);
	json_decref(egress->secrets);
	egress->secrets = vault_open(order, VAULT_SECRETS);

	json_auto_t *route = vault_open(order, VAULT_INFERENCE);
	bool rerouted =
		route != egress->inference.route && !json_equal(route, egress->inference.route);
	if (rerouted)
		inference_set(&egress->inference, take_pointer(&route));
	tls_trust(egress->tls, &egress->policy->authorities);
	connections_review(egress, rerouted);
	tunnels_review(egress);
	egress_report(egress, &(struct message){ .type = MSG_DONE, .id = order->id });
}

/* A descriptor is missing from an order when there were none left to receive it with. */
static void take_caller(struct egress *egress, struct message *order)
{
	struct destination to = { 0 };
	bool named = host_parse(span_of(message_get_text(order)), &to.host);

	to.port = (uint16_t)message_get_number(order, UINT16_MAX);
	message_get_list(order, &to.programs);

	uint32_t command = (uint32_t)message_get_number(order, UINT32_MAX);
	to.process = (uint32_t)message_get_number(order, UINT32_MAX);
	if (named && order->type == MSG_DIAL)
		tunnel_dial(egress, order->id, &to, command);
	else if (named == (to.port != 0) && order->fd_count == 1)
		connection_open(egress, message_take_fd(order, FD_CALLER), &to, command);
	strings_free(&to.programs);
}

static void take_join(struct egress *egress, struct message *order)
{
	tunnel_join(egress, order->id, message_take_fd(order, FD_CALLER));
}

static void take_pair(struct egress *egress, struct message *order)
{
	int visitor = order->fd_count == 2 ? message_take_fd(order, FD_VISITOR) : -1;

	if (visitor >= 0)
		tunnel_between(egress, message_take_fd(order, FD_CALLER), visitor);
}

static void on_order(void *egress, struct message *order)
{
	static void (*const handlers[])(struct egress *, struct message *) = {
		[MSG_POLICY] = take_policy,  [MSG_CONNECTION] = take_caller,
		[MSG_DIAL] = take_caller,    [MSG_JOIN] = take_join,
		[MSG_PAIR] = take_pair,      [MSG_ANSWER] = approval_hear,
		[MSG_EVIDENCE] = tap_settle,
	};

	if (order->type < COUNT(handlers) && handlers[order->type])
		handlers[order->type](egress, order);
}

static void on_keeper_gone(void *egress, int cause, const struct message *last)
{
	_exit(0);
}

static int set_up(struct egress *egress, struct error *err)
{
	static const struct channel_handlers handlers = { on_order, on_keeper_gone };
	auto_message struct message setup = { 0 };

	int got = message_receive(HELPER_SOCKET, &setup);
	if (got == 0)
		_exit(0);
	if (got < 0 || setup.type != MSG_SETUP)
		return fail(err, 0, "cordon-egress is of another version than its keeper");

	const char *sandbox = message_get_text(&setup);
	uid_t uid = (uid_t)message_get_number(&setup, UINT32_MAX);
	gid_t gid = (gid_t)message_get_number(&setup, UINT32_MAX);
	egress->inspection = (enum inspection)message_get_number(&setup, INSPECTIONS - 1);
	auto_fd int key = message_take_fd(&setup, FD_CA_KEY), dns = message_take_fd(&setup, FD_DNS);
	auto_fd int traffic = message_take_fd(&setup, FD_TRAFFIC);

	egress->reports = message_take_fd(&setup, FD_REPORTS);

	auto_fd int log = egress->inspection ? message_take_fd(&setup, FD_EGRESS_LOG) : -1;
	egress->sandbox = *sandbox ? xstrdup(sandbox) : NULL;
	egress->loop = loop_new();
	egress->traffic = shared_map(traffic, sizeof(struct traffic));
	if (setup.malformed || !egress->traffic ||
	    (egress->inspection && !evidence_map(WITNESS_EGRESS, log, &egress->evidence)))
		return fail(err, 0, "egress did not get its descriptors; raise 'ulimit -n'");
	if (tls_new(key, &egress->tls, err) < 0 ||
	    resolver_new(egress->loop, &egress->resolver, err) < 0)
		return -1;
	channel_new(egress->loop, HELPER_SOCKET, &handlers, egress);
	dns_serve(egress, take_fd(&dns));
	return confine_egress(uid, gid, err);
}

int main(void)
{
	static struct egress egress = { .reports = HELPER_SOCKET };
	struct error err;

	helper_check_started();
	signal(SIGPIPE, SIG_IGN);
	/* Queues come and go with every read, and should not take the heap's pages with them. */
	mallopt(M_TRIM_THRESHOLD, 4 << 20);
	mallopt(M_MMAP_THRESHOLD, 1 << 20);
	if (set_up(&egress, &err) < 0)
		give_up(&egress, &err);
	event_base_dispatch(egress.loop);
	_exit(1);
}

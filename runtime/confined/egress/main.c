/* cordon-egress: started by a keeper at its sandbox's first use of the network. */
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#include "runtime/confined/egress/confine.h"
#include "runtime/confined/egress/connection.h"
#include "runtime/confined/egress/dns.h"
#include "runtime/confined/egress/recorder.h"
#include "runtime/confined/egress/resolver.h"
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

static void on_policy(struct egress *egress, struct message *message)
{
	struct span text = message_get_span(message);
	json_auto_t *document = json_loadb(text.data, text.length, 0, NULL);
	struct policy *old = take_pointer(&egress->policy);
	struct error err;

	if (policy_from_stored(document, &egress->policy, &err) < 0)
		give_up(egress, &err);
	json_decref(egress->secrets);
	egress->secrets = vault_open(message, VAULT_SECRETS);

	json_auto_t *route = vault_open(message, VAULT_INFERENCE);
	bool rerouted =
		route != egress->inference.route && !json_equal(route, egress->inference.route);
	if (rerouted)
		inference_configure(&egress->inference, take_pointer(&route));
	tls_trust(egress->tls, &egress->policy->authorities);
	connections_review(egress, rerouted);
	tunnels_review(egress);
	policy_free(&old);
	egress_report(egress, &(struct message){ .type = MSG_DONE, .id = message->id });
}

/* A descriptor is missing from a message when there were none left to receive it with. */
static void on_connect(struct egress *egress, struct message *message)
{
	struct destination to = { 0 };
	bool named = host_parse(span_of(message_get_text(message)), &to.host);

	to.port = (uint16_t)message_get_number(message, UINT16_MAX);
	message_get_list(message, &to.programs);

	uint32_t command = (uint32_t)message_get_number(message, UINT32_MAX);
	to.process = (uint32_t)message_get_number(message, UINT32_MAX);
	if (named && message->type == MSG_DIAL)
		tunnel_dial(egress, message->id, &to, command);
	else if (named == (to.port != 0) && message->fd_count == 1)
		connection_open(egress, message_take_fd(message, FD_CALLER), &to, command);
	strings_free(&to.programs);
}

static void on_join(struct egress *egress, struct message *message)
{
	tunnel_join(egress, message->id, message_take_fd(message, FD_CALLER));
}

static void on_forward(struct egress *egress, struct message *message)
{
	int visitor = message->fd_count == 2 ? message_take_fd(message, FD_VISITOR) : -1;

	if (visitor >= 0)
		tunnel_between(egress, message_take_fd(message, FD_CALLER), visitor);
}

static void on_message(void *egress, struct message *message)
{
	static void (*const handlers[])(struct egress *, struct message *) = {
		[MSG_POLICY] = on_policy,         [MSG_CONNECTION] = on_connect,
		[MSG_DIAL] = on_connect,          [MSG_JOIN] = on_join,
		[MSG_PAIR] = on_forward,          [MSG_ANSWER] = approval_take_answer,
		[MSG_EVIDENCE] = recorder_finish,
	};

	if (message->type < COUNT(handlers) && handlers[message->type])
		handlers[message->type](egress, message);
}

static void on_keeper_gone(void *egress, int cause, const struct message *last)
{
	connections_note_open(egress);
	tunnels_note_open(egress);
	egress_send_notes(egress);
	_exit(0);
}

static int set_up(struct egress *egress, struct error *err)
{
	static const struct channel_handlers handlers = { on_message, on_keeper_gone };
	auto_message struct message setup = { 0 };

	int got = message_receive(HELPER_SOCKET, &setup);
	if (got == 0)
		_exit(0);
	if (got < 0 || setup.type != MSG_SETUP)
		return fail(err, ERR_INTERNAL,
			    "cordon-egress is of another version than its keeper");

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
	    (egress->inspection && !evidence_map(EVIDENCE_EGRESS, log, &egress->evidence)))
		return fail(err, ERR_LIMIT,
			    "egress did not get its descriptors; raise 'ulimit -n'");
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

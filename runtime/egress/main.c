/* cordon-egress: started by a keeper at its sandbox's first use of the network. */
#include <signal.h>
#include <unistd.h>

#include "runtime/base/channel.h"
#include "runtime/base/fd.h"
#include "runtime/base/process.h"
#include "runtime/base/protocol.h"
#include "runtime/egress/confine.h"
#include "runtime/egress/connection.h"
#include "runtime/egress/dns.h"
#include "runtime/egress/resolver.h"
#include "runtime/egress/tls.h"

static int take_policy(struct egress *egress, struct message *order, struct error *err)
{
	struct span text = message_get_span(order);
	json_auto_t *document = json_loadb(text.data, text.length, 0, NULL);
	auto_policy struct policy *old = egress->policy;

	egress->policy = NULL;
	if (policy_from_stored(document, &egress->policy, err) < 0)
		return -1;
	tls_trust(egress->tls, &egress->policy->authorities);
	connections_review(egress);
	return message_send(egress->reports,
			    &(struct message){ .type = MSG_DONE, .id = order->id });
}

static void take_connection(struct egress *egress, struct message *order)
{
	struct destination to = { 0 };
	bool named = host_parse(span_of(message_get_text(order)), &to.host);

	to.port = (uint16_t)message_get_number(order, UINT16_MAX);
	message_get_list(order, &to.programs);

	auto_fd int socket =
		message_take_fd(order); /* missing when there are no descriptors left */
	if (named && !order->malformed && egress->policy)
		connection_open(egress, take_fd(&socket), &to, order->id);
	strings_free(&to.programs);
}

static _Noreturn void give_up(const struct egress *egress, const struct error *err)
{
	message_send_error(egress->reports, err);
	_exit(1);
}

static void on_order(void *egress, struct message *order)
{
	struct error err = { .text = "egress cannot reach its keeper" };

	if (order->type == MSG_CONNECTION)
		take_connection(egress, order);
	else if (order->type == MSG_POLICY && take_policy(egress, order, &err) < 0)
		give_up(egress, &err);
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
	auto_fd int key = message_take_fd(&setup), dns = message_take_fd(&setup);

	egress->reports = message_take_fd(&setup);
	egress->sandbox = *sandbox ? xstrdup(sandbox) : NULL;
	egress->loop = loop_new();
	if (setup.malformed)
		return fail(err, 0, "egress did not get its descriptors");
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
	if (set_up(&egress, &err) < 0)
		give_up(&egress, &err);
	event_base_dispatch(egress.loop);
	_exit(1);
}
